#include "infer/runtimes/torch/network.h"

#include <caffe2/serialize/inline_container.h>

#include <algorithm>
#include <format>

#include "readers/model_start.h"

namespace cudavision {

// TorchScript's messages end with the cause.
std::string cause_of(const std::exception& error) {
  const auto* own = dynamic_cast<const c10::Error*>(&error);
  std::string text = own != nullptr ? own->what_without_backtrace() : error.what();
  text.erase(text.find_last_not_of(" \n") + 1);
  const std::size_t cause = text.rfind("\nRuntimeError: ");
  return cause == std::string::npos ? text : text.substr(cause + 1);
}

FileKind kind_of(const std::string& path) {
  std::vector<std::string> records;
  try {
    records = caffe2::serialize::PyTorchStreamReader(path).getAllRecords();
  } catch (const std::exception&) {
    throw model_error(
        path, "is truncated, damaged or not a PyTorch archive. Download or export it again.");
  }
  const auto has = [&](std::string_view start) {
    return std::ranges::any_of(records,
                               [=](const std::string& name) { return name.starts_with(start); });
  };
  if (has("constants.pkl")) {
    return FileKind::kTorchScript;
  }
  if (has("data/aotinductor/")) {
    return FileKind::kPackage;
  }
  throw model_error(path,
                    has("data.pkl") ? kPickleProblem
                    : has("models/")
                        ? "is a torch.export archive, which only Python can run. Compile it with "
                          "torch._inductor.aoti_compile_and_package, or use `cudavision export`."
                        : "is a PyTorch archive, but neither TorchScript nor an AOTInductor "
                          "package. Make one with `cudavision export`.");
}

}  // namespace cudavision
