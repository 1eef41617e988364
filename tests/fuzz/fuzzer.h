// Each fuzzer defines Fuzz, which requires what must hold for every input.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string_view>

namespace taskloop {

void Fuzz(std::string_view input);

inline void Require(bool holds, std::string_view property) {
  if (holds) return;
  std::cerr << "It does not hold that " << property << '\n';
  std::abort();
}

}  // namespace taskloop

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  taskloop::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
