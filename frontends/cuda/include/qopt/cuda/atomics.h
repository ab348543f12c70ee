// Atomic updates. Each returns the old value, and orders nothing else.
#pragma once

// The forms for a block and for the system are the same operation.
#define __QOPT_ATOMIC(name, T, body) \
  __QOPT_DEVICE T atomic##name(T *address, T value) { body } \
  __QOPT_DEVICE T atomic##name##_block(T *address, T value) { body } \
  __QOPT_DEVICE T atomic##name##_system(T *address, T value) { body }

#define __QOPT_FETCH(name, T, verb) __QOPT_ATOMIC(name, T, return __atomic_fetch_##verb(address, value, __ATOMIC_RELAXED);)

#define __QOPT_EXCHANGE(T) \
  __QOPT_ATOMIC(Exch, T, T old; __atomic_exchange(address, &value, &old, __ATOMIC_RELAXED); return old;)

#define __QOPT_COMPARE(name, T) \
  __QOPT_DEVICE T name(T *address, T expected, T value) { \
    __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED); \
    return expected; \
  }

#define __QOPT_INTEGER_ATOMICS(T) \
  __QOPT_FETCH(Add, T, add) \
  __QOPT_FETCH(Sub, T, sub) \
  __QOPT_FETCH(Min, T, min) \
  __QOPT_FETCH(Max, T, max) \
  __QOPT_FETCH(And, T, and) \
  __QOPT_FETCH(Or, T, or) \
  __QOPT_FETCH(Xor, T, xor) \
  __QOPT_EXCHANGE(T) \
  __QOPT_COMPARE(atomicCAS, T) \
  __QOPT_COMPARE(atomicCAS_block, T) \
  __QOPT_COMPARE(atomicCAS_system, T)

__QOPT_INTEGER_ATOMICS(int)
__QOPT_INTEGER_ATOMICS(unsigned)
__QOPT_INTEGER_ATOMICS(long long)
__QOPT_INTEGER_ATOMICS(unsigned long long)
__QOPT_COMPARE(atomicCAS, unsigned short)
__QOPT_FETCH(Add, float, add)
__QOPT_FETCH(Add, double, add)
__QOPT_EXCHANGE(float)

#define __QOPT_WRAPPING(name, verb) \
  __QOPT_ATOMIC(name, unsigned, \
                return __scoped_atomic_fetch_##verb(address, value, __ATOMIC_RELAXED, __MEMORY_SCOPE_SYSTEM);)
__QOPT_WRAPPING(Inc, uinc)
__QOPT_WRAPPING(Dec, udec)

#undef __QOPT_WRAPPING
#undef __QOPT_INTEGER_ATOMICS
#undef __QOPT_COMPARE
#undef __QOPT_EXCHANGE
#undef __QOPT_FETCH
#undef __QOPT_ATOMIC
