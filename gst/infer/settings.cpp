#include "infer/settings.h"

#include <format>
#include <sstream>
#include <stdexcept>

namespace cudavision {

std::array<double, 3> parse_channels(const char* property, const std::string& text) {
  const std::size_t begin = text.find_first_not_of(" [(");
  const std::size_t end = text.find_last_not_of(" ])") + 1;
  std::istringstream stream(begin < end ? text.substr(begin, end - begin) : "");
  stream.imbue(std::locale::classic());
  std::vector<double> numbers;
  char separator = ',';
  for (double number = 0; separator == ',' && stream >> number;) {
    numbers.push_back(number);
    separator = '\0';
    stream >> separator;
  }
  if (separator != '\0' || (numbers.size() != 1 && numbers.size() != 3)) {
    throw std::invalid_argument(
        std::format("{} is \"{}\", but must be one number, or three separated by commas, such as "
                    "0.5,0.5,0.5.",
                    property, text));
  }
  return {numbers.front(), numbers[numbers.size() / 2], numbers.back()};
}

std::vector<Property> inference_properties() {
  using Settings = InferenceSettings;
  Properties<Settings> table;
  table.utf8_text("stream-id", &Settings::stream_id,
                  "Names this stream in results (default: the stream's own id)");
  table.number("interval", &Settings::interval, 0, 1'000'000,
               "Look at one frame in this many; the others carry the last result");

  table.that_change(Changes::kBeforeStart);
  table.number(
      "batch-size", &Settings::batch_size, 0, 256,
      "Inputs to wait for, from all streams (0: one from each stream that is about to send)");
  table.number("batch-timeout", &Settings::batch_timeout, 0, 10'000,
               "The longest wait for a batch to fill, in milliseconds");
  table.text("dump-inputs", &Settings::dump_inputs,
             "For debugging: a file to write the model's inputs to, as NumPy arrays");

  table.that_change(Changes::kWhilePlaying);
  table.text("model", &Settings::model,
             "An ONNX file, a TorchScript file or an AOTInductor package");
  table.count_sets(&Settings::model_sets);
  table.text("labels", &Settings::labels,
             "A file of the classes' names (default: the model's own)");
  table.choice("precision", &Settings::precision,
               {"GstCudaVisionPrecision",
                {{Precision::kAuto, "auto", "As the model was saved"},
                 {Precision::kFp16, "fp16", "Half precision"},
                 {Precision::kFp32, "fp32", "Single precision"}}},
               "Of a TorchScript model on a GPU");
  table.choice("provider", &Settings::provider,
               {"GstCudaVisionProvider",
                {{Provider::kCuda, "cuda", "cuDNN and cuBLAS"},
                 {Provider::kTensorRt, "tensorrt", "TensorRT, where it is installed"}}},
               "What ONNX Runtime runs an ONNX model with on a GPU");
  return table.all();
}

}  // namespace cudavision
