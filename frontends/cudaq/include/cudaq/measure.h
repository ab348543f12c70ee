// Measurements, their results, and reset.
#pragma once

#include <string>
#include <utility>

#include "gates.h"

extern "C" {
std::int64_t qopt_cudaq_share_result(std::int64_t measurement) noexcept;
std::int64_t qopt_cudaq_copy_result(std::int64_t shared) noexcept;
void qopt_cudaq_drop_result(std::int64_t shared) noexcept;
std::int64_t qopt_cudaq_measurement(std::int64_t shared) noexcept;
}

namespace cudaq {

/// Acts as a `bool`. The state collapses only when one is looked at or outlives its kernel, so that sampling can draw all
/// shots from one run.
class measure_result {
public:
  QOPT_TRANSPARENT measure_result(bool value = false) : shared(value) {}
  QOPT_TRANSPARENT explicit measure_result(const qubit &target)
      : shared(qopt_cudaq_share_result(__qopt_circuit_measure(target.handle()))) {}
  QOPT_TRANSPARENT measure_result(const measure_result &other) : shared(qopt_cudaq_copy_result(other.shared)) {}
  QOPT_TRANSPARENT ~measure_result() { qopt_cudaq_drop_result(shared); }
  QOPT_TRANSPARENT operator bool() const { return __qopt_circuit_read(qopt_cudaq_measurement(shared)); }

  QOPT_TRANSPARENT measure_result &operator=(measure_result other) {
    std::swap(shared, other.shared);
    return *this;
  }
  QOPT_TRANSPARENT measure_result &operator^=(bool other) { return *this = bool(*this) != other; }
  QOPT_TRANSPARENT measure_result &operator&=(bool other) { return *this = bool(*this) && other; }
  QOPT_TRANSPARENT measure_result &operator|=(bool other) { return *this = bool(*this) || other; }

private:
  std::int64_t shared;
};

struct measure_results : std::vector<measure_result> {
  operator std::vector<bool>() const { return std::vector<bool>(begin(), end()); }
};

namespace detail {
/// `to_z_basis` comes first for each qubit, and is not undone.
template <class... Qubits> QOPT_TRANSPARENT auto measure(auto to_z_basis, const Qubits &...qubits) {
  if constexpr (sizeof...(Qubits) == 1 && (is_qubit<Qubits> && ...)) {
    to_z_basis(qubits...);
    return measure_result(qubits...);
  } else {
    measure_results results;
    results.resize(([&]() QOPT_TRANSPARENT -> std::size_t {
      if constexpr (is_range<Qubits>)
        return qubits.size();
      return 1;
    }() + ...));
    measure_result *next = results.data();
    auto measure_one = [&](const qubit &target) QOPT_TRANSPARENT { to_z_basis(target), *next++ = measure_result(target); };
    (for_each_qubit(qubits, measure_one), ...);
    return results;
  }
}
} // namespace detail

template <detail::is_operand... Qubits> QOPT_TRANSPARENT auto mz(const Qubits &...qubits) {
  return detail::measure([](const qubit &) {}, qubits...);
}

template <detail::is_operand... Qubits> QOPT_TRANSPARENT auto mx(const Qubits &...qubits) {
  return detail::measure([](const qubit &target) QOPT_TRANSPARENT { h(target); }, qubits...);
}

template <detail::is_operand... Qubits> QOPT_TRANSPARENT auto my(const Qubits &...qubits) {
  return detail::measure([](const qubit &target) QOPT_TRANSPARENT { sdg(target), h(target); }, qubits...);
}

template <detail::is_operand Qubits> QOPT_TRANSPARENT void reset(const Qubits &qubits) {
  detail::for_each_qubit(qubits, [](const qubit &target) QOPT_TRANSPARENT { __qopt_circuit_reset(target.handle()); });
}

/// The first bit is the lowest.
template <class Bit> std::int64_t to_integer(const std::vector<Bit> &bits) {
  std::uint64_t number = 0;
  for (std::size_t index = 0; index < bits.size() && index < 64; index++)
    number |= std::uint64_t{static_cast<bool>(bits[index])} << index;
  return static_cast<std::int64_t>(number);
}

/// The first digit is the lowest, as for a sampled bit string.
inline std::int64_t to_integer(const std::string &bits) {
  return std::stoll(std::string(bits.rbegin(), bits.rend()), nullptr, 2);
}

inline std::vector<bool> to_bool_vector(const std::vector<measure_result> &results) {
  return std::vector<bool>(results.begin(), results.end());
}

} // namespace cudaq
