// Writes the model's inputs to a file, as one NumPy array after another.
#pragma once

#include <filesystem>
#include <format>
#include <fstream>
#include <span>
#include <system_error>

#include "infer/runtime.h"
#include "readers/user_file.h"

namespace cudavision {

class InputDump {
 public:
  InputDump(const std::string& path, std::span<const std::string> files_in_use)
      : name_{"dump-inputs", path} {
    for (const std::string& other : files_in_use) {
      if (std::error_code absent; std::filesystem::equivalent(path, other, absent)) {
        throw name_.error("is the model or its labels, and would replace that. Name another.");
      }
    }
    file_.open(path, std::ios::binary);
    check();
  }

  void append(std::span<const float> inputs, const BatchShape& shape) {
    using namespace std::string_view_literals;
    // With the ten bytes before it, the header fills 128.
    const std::string header =
        std::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, 3, {}, {})}}",
                    shape.count, shape.input.height, shape.input.width);
    file_ << "\x93NUMPY\1\0\x76\0"sv << std::format("{:117}\n", header);
    file_.write(reinterpret_cast<const char*>(inputs.data()), std::ssize(std::as_bytes(inputs)));
    file_.flush();
    check();
  }

 private:
  void check() const {
    if (!file_) {
      throw name_.error(
          std::format("cannot be written: {}.", std::generic_category().message(errno)));
    }
  }

  UserFile name_;
  std::ofstream file_;
};

}  // namespace cudavision
