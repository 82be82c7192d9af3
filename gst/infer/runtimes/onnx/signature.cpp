#include "infer/runtimes/onnx/signature.h"

#include <algorithm>
#include <format>
#include <functional>

#include "preprocess/preprocess.h"

namespace cudavision::ort {
namespace {

constexpr int kMostFixedBatch = 256;

std::string taken_text(char* text) { return Allocated<char>(text).get(); }

std::map<std::string, std::string> metadata_of(Session* session) {
  const Owned<Metadata> metadata = session_get_model_metadata(session);
  char** keys = nullptr;
  const std::int64_t count =
      get_custom_metadata_keys(metadata.get(), get_default_allocator(), &keys);
  const Allocated<char*> list(keys);
  std::map<std::string, std::string> all;
  for (char* each : std::span(keys, count)) {
    const std::string key = taken_text(each);
    all[key] =
        taken_text(lookup_custom_metadata(metadata.get(), get_default_allocator(), key.c_str()));
  }
  return all;
}

Input input_of(Session* session, std::size_t index) {
  Input input{taken_text(session_get_input_name(session, index, get_default_allocator()))};
  const Owned<TypeInfo> type = session_get_input_type_info(session, index);
  if (TensorInfo* tensor = cast_type_info_to_tensor_info(type.get())) {
    input.type = get_tensor_element_type(tensor);
    input.shape = dimensions_of(tensor);
    std::vector<Text> names(input.shape.size());
    get_symbolic_dimensions(tensor, names.data(), names.size());
    input.axis_names.assign(names.begin(), names.end());
  }
  return input;
}

OutputForm output_of(Session* session, std::size_t index) {
  using enum OutputForm::Numbers;
  OutputForm output{taken_text(session_get_output_name(session, index, get_default_allocator())),
                    kOther};
  const Owned<TypeInfo> info = session_get_output_type_info(session, index);
  if (TensorInfo* tensor = cast_type_info_to_tensor_info(info.get())) {
    const int type = get_tensor_element_type(tensor);
    output.numbers = type == kFloat || type == kHalf || type == kDouble ? kReal
                     : type == kInt32 || type == kInt64                 ? kWhole
                                                                        : kOther;
    output.shape = dimensions_of(tensor);
  }
  return output;
}

bool is_ours_to_fill(const Input& input) {
  return input.type == kInt64 &&
         ((input.name == kTargetSizesInput && input.shape.size() == 2 && input.shape[1] == 2) ||
          (input.name == kPixelMaskInput && input.shape.size() == 3));
}

bool takes_pictures(const Input& input) {
  const std::vector<std::int64_t>& shape = input.shape;
  return (input.type == kFloat || input.type == kHalf) && InputLayout::of(shape) &&
         shape[0] <= kMostFixedBatch && std::ranges::max(shape) <= kMaxInputDimension;
}

}  // namespace

std::vector<std::int64_t> Input::shape_for(const BatchShape& batch) const {
  std::vector<std::int64_t> sizes = layout.shape_for(batch);
  if (shape.size() < sizes.size()) {
    sizes.erase(sizes.begin() + 1);
    sizes.resize(shape.size());
  }
  std::ranges::transform(shape, sizes, sizes.begin(), [&](std::int64_t own, std::int64_t ours) {
    return own > 0 && type == kInt64 ? own : ours;
  });
  return sizes;
}

Signature::Signature(Session* session, const std::string& path) : file{metadata_of(session)} {
  for (std::size_t index = 0; index < session_get_input_count(session); ++index) {
    inputs.push_back(input_of(session, index));
    file.input_names.push_back(inputs.back().name);
  }
  for (std::size_t index = 0; index < session_get_output_count(session); ++index) {
    file.output_names.push_back(outputs.emplace_back(output_of(session, index)).name);
  }
  const auto others = std::ranges::stable_partition(inputs, std::not_fn(is_ours_to_fill));
  if (others.begin() == inputs.begin() || file.output_names.empty()) {
    throw model_error(path, "has no input for pictures, or no output. Export it again.");
  }
  if (others.begin() != inputs.begin() + 1) {
    throw model_error(path, std::format("takes \"{}\" as well as \"{}\", and gets only pictures. "
                                        "Export it with one input.",
                                        inputs[1].name, inputs[0].name));
  }
  const std::vector<std::int64_t>& shape = inputs[0].shape;
  if (!takes_pictures(inputs[0])) {
    throw model_error(
        path,
        std::format(
            "takes {} of ONNX's type {}, and not float or float16 of [batch, channels, "
            "height, width] or [batch, height, width, channels], with 1 or 3 channels, a batch "
            "of up to {} and sides of up to {}. Export it with such an input.",
            shape_as_text(shape), inputs[0].type, kMostFixedBatch, kMaxInputDimension));
  }
  inputs[0].layout = InputLayout::of(shape).value_or(InputLayout{});
  inputs[0].layout.fix_sizes(shape, file);
}

std::vector<std::int64_t> dimensions_of(TensorInfo* tensor) {
  std::vector<std::int64_t> sizes(get_dimensions_count(tensor));
  get_dimensions(tensor, sizes.data(), sizes.size());
  return sizes;
}

}  // namespace cudavision::ort
