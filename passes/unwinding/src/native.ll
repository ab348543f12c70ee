; The side of unwinding that uses the real mechanism: the Itanium ABI's unwinder, libstdc++ and glibc.

@pending = internal thread_local global ptr null

; Where nothing reads `pending`, LLVM 22's `globalopt` would erase a plain store together with its landing pad.
define void @qopt.native.keep(ptr %exception) nounwind {
  store volatile ptr %exception, ptr @pending
  ret void
}

; What the last `.nothrow` function caught, if anything.
define ptr @qopt.native.take() nounwind {
  %exception = load ptr, ptr @pending
  store ptr null, ptr @pending
  ret ptr %exception
}

define void @qopt.native.raise(ptr %exception) {
  call i32 @_Unwind_RaiseException(ptr %exception)
  call void @abort()
  unreachable
}

; An object is held as a `std::exception_ptr`, which is a counted pointer to it.
define ptr @qopt.native.hold_current() nounwind {
  %holder = alloca ptr
  call void @_ZSt17current_exceptionv(ptr sret(ptr) %holder)
  %object = load ptr, ptr %holder
  %none = icmp eq ptr %object, null
  br i1 %none, label %stop, label %done
stop:
  call void @_ZSt9terminatev()
  unreachable
done:
  ret ptr %object
}

define void @qopt.native.current(ptr %holder) nounwind {
  call void @_ZSt17current_exceptionv(ptr sret(ptr) %holder)
  ret void
}

define i32 @qopt.native.uncaught() nounwind {
  %count = call i32 @_ZSt19uncaught_exceptionsv()
  ret i32 %count
}

; Counts one more owner of an object. One that is not held yet gets the count of its first owner too.
define void @qopt.native.share(ptr %object, ptr %type, ptr %destructor, i32 %is_held) nounwind {
  %holder = alloca ptr
  store ptr %object, ptr %holder
  %is_new = icmp eq i32 %is_held, 0
  br i1 %is_new, label %first, label %more
first:
  call ptr @__cxa_init_primary_exception(ptr %object, ptr %type, ptr %destructor)
  call void @_ZNSt15__exception_ptr13exception_ptr9_M_addrefEv(ptr %holder)
  br label %more
more:
  call void @_ZNSt15__exception_ptr13exception_ptr9_M_addrefEv(ptr %holder)
  ret void
}

define ptr @qopt.native.take_object() nounwind {
  %exception = call ptr @qopt.native.take()
  %none = icmp eq ptr %exception, null
  br i1 %none, label %done, label %hold
hold:
  call ptr @__cxa_begin_catch(ptr %exception)
  %object = call ptr @qopt.native.hold_current()
  call void @__cxa_end_catch()
  ret ptr %object
done:
  ret ptr null
}

define ptr @qopt.native.type_of(ptr %object) nounwind {
  %holder = alloca ptr
  store ptr %object, ptr %holder
  %type = call ptr @_ZNKSt15__exception_ptr13exception_ptr20__cxa_exception_typeEv(ptr %holder)
  ret ptr %type
}

define void @qopt.native.release(ptr %object) nounwind {
  %holder = alloca ptr
  store ptr %object, ptr %holder
  call void @_ZNSt15__exception_ptr13exception_ptr10_M_releaseEv(ptr %holder)
  ret void
}

define void @qopt.native.throw(ptr %object, ptr %type, ptr %destructor, i32 %is_held) personality ptr @__gxx_personality_v0 {
  %holder = alloca ptr
  %is_own = icmp eq i32 %is_held, 0
  br i1 %is_own, label %first, label %again
first:
  call void @__cxa_throw(ptr %object, ptr %type, ptr %destructor)
  unreachable
again:
  store ptr %object, ptr %holder
  invoke void @_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE(ptr %holder) to label %never unwind label %release
never:
  unreachable
release:
  %pad = landingpad { ptr, i32 } cleanup
  call void @qopt.native.release(ptr %object)
  resume { ptr, i32 } %pad
}

; The offset of the base that a handler for `wanted` receives, or -1 if it does not match.
; Slots 2 and 4 of the vtable of `std::type_info` are `__is_pointer_p` and `__do_catch`.
define i64 @qopt.native.match(ptr %wanted, ptr %type, ptr %object) nounwind {
entry:
  %adjusted = alloca ptr
  %type.table = load ptr, ptr %type
  %is_pointer.slot = getelementptr ptr, ptr %type.table, i64 2
  %is_pointer.function = load ptr, ptr %is_pointer.slot
  %is_pointer = call zeroext i1 %is_pointer.function(ptr %type)
  br i1 %is_pointer, label %follow, label %ask
follow:
  %pointee = load ptr, ptr %object
  br label %ask
ask:
  %base = phi ptr [ %object, %entry ], [ %pointee, %follow ]
  store ptr %base, ptr %adjusted
  %wanted.table = load ptr, ptr %wanted
  %catches.slot = getelementptr ptr, ptr %wanted.table, i64 4
  %catches.function = load ptr, ptr %catches.slot
  %catches = call zeroext i1 %catches.function(ptr %wanted, ptr %type, ptr %adjusted, i32 1)
  %seen = load ptr, ptr %adjusted
  %from = ptrtoint ptr %base to i64
  %to = ptrtoint ptr %seen to i64
  %distance = sub i64 %to, %from
  %is_null = icmp eq ptr %seen, null
  %offset = select i1 %is_null, i64 0, i64 %distance
  %answer = select i1 %catches, i64 %offset, i64 -1
  ret i64 %answer
}

; The signal mask goes after the token. 2 is SIG_SETMASK.
define void @qopt.native.save_mask(ptr %buffer) nounwind {
  %mask = getelementptr i8, ptr %buffer, i64 8
  call i32 @sigprocmask(i32 2, ptr null, ptr %mask)
  ret void
}

define void @qopt.native.restore_mask(ptr %buffer) nounwind {
  %mask = getelementptr i8, ptr %buffer, i64 8
  call i32 @sigprocmask(i32 2, ptr %mask, ptr null)
  ret void
}

define void @qopt.native.jump(ptr %buffer, i32 %value) {
  call void @siglongjmp(ptr %buffer, i32 %value)
  unreachable
}

declare void @abort()
declare void @siglongjmp(ptr, i32)
declare i32 @sigprocmask(i32, ptr, ptr)
declare i32 @_Unwind_RaiseException(ptr)
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_begin_catch(ptr)
declare void @__cxa_end_catch()
declare void @__cxa_throw(ptr, ptr, ptr)
declare void @_ZSt9terminatev()
declare void @_ZSt17current_exceptionv(ptr sret(ptr))
declare void @_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE(ptr)
declare ptr @_ZNKSt15__exception_ptr13exception_ptr20__cxa_exception_typeEv(ptr)
declare void @_ZNSt15__exception_ptr13exception_ptr10_M_releaseEv(ptr)
declare void @_ZNSt15__exception_ptr13exception_ptr9_M_addrefEv(ptr)
declare ptr @__cxa_init_primary_exception(ptr, ptr, ptr)
declare i32 @_ZSt19uncaught_exceptionsv()
