#include "readers/model_start.h"

#include "readers/user_file.h"

namespace cudavision {
namespace {

// Protocol Buffers: a version, and then text or a graph.
bool is_onnx(std::string_view head) {
  return head.size() > 2 && head[0] == 0x08 && (head[2] & 7) == 2;
}

// Tells the commonest wrong files.
const char* problem_with(std::string_view head) {
  const auto holds = [&](const char* text) { return head.find(text) != std::string_view::npos; };
  if (head.starts_with("PK")) {
    // The names of the classes that its pickle needs.
    return holds("cultralytics.nn.") || holds("cmodels.yolo\n")
               ? "is a training checkpoint of Ultralytics, which only their Python can run. Export "
                 "it with `yolo export model=FILE format=onnx dynamic=True`."
               : nullptr;
  }
  if (head.empty()) {
    return "is empty. Download or export it again.";
  }
  // Ultralytics puts its metadata before an engine.
  if (head.starts_with("ftrt") || head.starts_with("ptrt") || holds("}ftrt") || holds("}ptrt")) {
    return "is a TensorRT engine, which is built for one GPU and one release. Give the ONNX file "
           "that it was built from.";
  }
  if (is_onnx(head)) {
    return nullptr;
  }
  if (head.starts_with("version https://git-lfs")) {
    return "is a Git LFS pointer, not the model. Run `git lfs pull`.";
  }
  if (head.size() > 8 && head[8] == '{' && head[7] == 0) {  // after the header's length
    return "is a safetensors file, which holds weights but no code. Give its model's hub name or "
           "folder to `cudavision export`.";
  }
  if (head.starts_with("\x80")) {
    return kPickleProblem;
  }
  return "is not a TorchScript file, an AOTInductor package or ONNX. Make one with `cudavision "
         "export`.";
}

}  // namespace

ModelStart read_model_start(const std::string& path) {
  constexpr std::size_t kHeadBytes = std::size_t{64} << 10;
  const std::string head = UserFile{"model", path}.read_start(kHeadBytes);
  return {is_onnx(head), problem_with(head)};
}

}  // namespace cudavision
