#include "infer/runtimes/torch/package_input.h"

#include <caffe2/serialize/inline_container.h>

#include "readers/regex.h"

namespace cudavision {
namespace {

// The functions that check the inputs, or nothing.
std::string checks_in(const std::string& path, const std::string& model_name) {
  caffe2::serialize::PyTorchStreamReader archive(path);
  for (const std::string& name : archive.getAllRecords()) {
    if (name.starts_with("data/aotinductor/" + model_name + "/") && name.ends_with("wrapper.cpp")) {
      const auto [data, size] = archive.getRecord(name);
      std::string_view source(static_cast<const char*>(data.get()), size);
      source = source.substr(0, source.find("_check_aoti_runtime_check_inputs_env"));
      return std::string(source.substr(std::min(source.find("check_input_0("), source.size())));
    }
  }
  return "";
}

}  // namespace

PackageInput::PackageInput(const std::string& path, const std::string& model_name) {
  const std::string checks = checks_in(path, model_name);
  const auto number = [&](const std::string& pattern) {
    const std::vector<std::string> found = Regex(pattern.c_str()).find(checks);
    return found.empty() ? std::nullopt : std::optional<std::int64_t>(std::stoll(found[1]));
  };
  const std::vector<std::string> type = Regex(R"(aoti_torch_dtype_(\w+)\(\))").find(checks);
  if (type.empty()) {
    throw model_error(path,
                      "is a package that does not tell what input it takes. Export it again, and "
                      "leave its source files in it.");
  }
  constexpr int kMostAxes = 8;
  int axes = kMostAxes;
  while (axes > 0 &&
         Regex(std::format(R"(_(size|stride)\[{}\])", axes - 1).c_str()).find(checks).empty()) {
    --axes;
  }
  for (int axis = 0; axis < axes; ++axis) {
    const auto fixed = number(std::format(R"(\((\d+) != \w+_size\[{}\])", axis));
    shape_.push_back(fixed.value_or(-1));
    axes_.push_back(
        {fixed.value_or(number(std::format(R"(_size\[{}\] < (\d+))", axis)).value_or(1)),
         fixed.value_or(number(std::format(R"(_size\[{}\] > (\d+))", axis)).value_or(INT64_MAX)),
         number(std::format(R"(\((\d+) != \w+_stride\[{}\])", axis))});
  }
  const std::optional<InputLayout> layout = InputLayout::of(shape_);
  const bool has_more = checks.find("check_input_1(") != std::string::npos;
  if (!layout || has_more || (type[1] != "float32" && type[1] != "float16")) {
    throw model_error(
        path, std::format("is a package that takes {} of {}{}, and not one batch of pictures in "
                          "float32 or float16. Export it with such an input.",
                          shape_as_text(shape_), type[1], has_more ? " and more" : ""));
  }
  form_ = {type[1] == "float16" ? at::kHalf : at::kFloat,
           axes_[1].stride == 1 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous,
           *layout};
}

void PackageInput::check(const at::Tensor& input) const {
  bool has_our_strides = true;
  for (int index = 0; index < std::ssize(axes_); ++index) {
    const auto& [least, most, stride] = axes_[index];
    const std::int64_t size = input.size(index);
    if (size < least || size > most) {
      throw std::runtime_error(
          std::format("the package was compiled for {}, with axis {} from {} to {}",
                      shape_as_text(shape_), index, least, most));
    }
    has_our_strides = has_our_strides && (size == 1 || !stride || stride == input.stride(index));
  }
  if (!has_our_strides) {
    throw std::runtime_error("the package was compiled for an input that is not dense");
  }
}

}  // namespace cudavision
