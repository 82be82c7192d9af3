#include "infer/runtimes/onnx/binding.h"

#include <algorithm>
#include <numeric>

#include "tensor/convert.h"

namespace cudavision::ort {
namespace {

std::size_t count_of(std::span<const std::int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies{});
}

std::optional<NumberType> number_type_of(int type) {
  switch (type) {
    case kFloat:
      return NumberType::kFloat;
    case kHalf:
      return NumberType::kHalf;
    case kDouble:
      return NumberType::kDouble;
    case kInt32:
      return NumberType::kInt32;
    case kInt64:
      return NumberType::kInt64;
    default:
      return std::nullopt;
  }
}

class OnnxBinding : public Binding {
 public:
  OnnxBinding(Place place, const Signature& signature, const BatchShape& shape,
              const WantedOutputs& wanted)
      : place_(std::move(place)),
        names_(signature.file.output_names),
        memory_info_(create_memory_info(is_on_gpu() ? "Cuda" : "Cpu", 0, place_.device, 0)),
        takes_halves_(signature.inputs.front().type == kHalf),
        layout_(signature.inputs.front().layout),
        gives_halves_(wanted.reads_halves),
        options_(create_run_options()),
        bound_(create_io_binding(place_.session.get())) {
    names_.resize(std::min(names_.size(), wanted.most));
    if (wanted.choose) {
      names_ = {names_.at(wanted.choose(std::span(signature.outputs).first(names_.size())))};
    }
    as_floats_.resize(names_.size());
    add_run_config_entry(options_.get(), "disable_synchronize_execution_providers", "1");
    for (const Input& input : signature.inputs) {
      add_input(input, shape);
    }
  }

  [[nodiscard]] InputTensor input() const override {
    return {inputs_.front().get(), takes_halves_, layout_.is_nhwc, layout_.channels == 1};
  }

  std::span<const OutputTensor> run() override {
    if (graph_) {
      driver::launch(graph_, stream());
    } else {
      // Anew, as their shapes may change with what the model finds.
      values_.clear();
      for (const std::string& name : names_) {
        bind_output_to_device(bound_.get(), name.c_str(), memory_info_.get());
      }
      enqueue();
      read_outputs();
    }
    for (const Conversion& conversion : to_floats_) {
      convert(conversion, place_.executor);
    }
    return outputs_;
  }

  // ONNX Runtime's own capture would stop all other threads' use of CUDA, and lets go of memory
  // that its graph still reads.
  bool record_graph() override {
    // Its arena cannot grow during a capture, and takes a few runs to stop growing.
    constexpr int kMostAttempts = 5;
    for (int attempt = 0; place_.allows_graph && !graph_ && attempt < kMostAttempts; ++attempt) {
      try {
        enqueue();
        enqueue();
        driver::wait_for(stream());
        graph_ =
            driver::capture(stream(), [&] { enqueue(); }, driver::HostFunctions::kWhenDestroyed);
        read_outputs();
      } catch (const std::exception& error) {
        GST_CAT_INFO(place_.log, "A CUDA graph could not be recorded: %s", error.what());
        forget_cuda_error();
      }
    }
    return graph_ != nullptr;
  }

 private:
  struct Floats {
    driver::Memory memory;
    std::size_t count = 0;
  };

  [[nodiscard]] bool is_on_gpu() const { return place_.executor.stream.has_value(); }
  [[nodiscard]] CUstream stream() const { return place_.executor.stream.value_or(nullptr); }

  [[nodiscard]] driver::Memory allocate(std::size_t bytes) const {
    if (!is_on_gpu()) {
      return driver::allocate_on_host(bytes);
    }
    driver::Memory memory = driver::allocate_on_device(bytes);
    driver::clear(memory.get(), bytes, stream());
    return memory;
  }

  void add_input(const Input& input, const BatchShape& batch) {
    const std::vector<std::int64_t> shape = input.shape_for(batch);
    const std::size_t count = count_of(shape);
    const std::size_t bytes = count * (input.type == kInt64 ? 8 : input.type == kFloat ? 4 : 2);
    const driver::Memory& memory = inputs_.emplace_back(allocate(bytes));
    if (input.type == kInt64) {
      std::vector<std::int64_t> numbers(count, 1);
      for (std::size_t index = 0; input.name == kTargetSizesInput && index < count; ++index) {
        numbers[index] = index % 2 == 0 ? batch.input.width : batch.input.height;
      }
      driver::copy(numbers.data(), memory.get(), bytes, place_.executor);
    }
    const Owned<Value> value = create_tensor_with_data(memory_info_.get(), memory.get(), bytes,
                                                       shape.data(), shape.size(), input.type);
    bind_input(bound_.get(), input.name.c_str(), value.get());
  }

  void enqueue() { run_with_binding(place_.session.get(), options_.get(), bound_.get()); }

  void read_outputs() {
    Value** values = nullptr;
    const std::size_t count =
        get_bound_output_values(bound_.get(), get_default_allocator(), &values);
    const Allocated<Value*> list(values);
    values_ = std::vector<Owned<Value>>(values, values + count);
    outputs_.clear();
    to_floats_.clear();
    for (std::size_t index = 0; index < count; ++index) {
      outputs_.push_back(output_at(index));
    }
  }

  OutputTensor output_at(std::size_t index) {
    const Owned<TensorInfo> tensor = get_tensor_type_and_shape(values_[index].get());
    const std::optional<NumberType> type = number_type_of(get_tensor_element_type(tensor.get()));
    if (!type) {
      throw std::runtime_error(std::format(
          "its output \"{}\" holds neither floats nor 32-bit or 64-bit integers", names_[index]));
    }
    const std::vector<std::int64_t> shape = dimensions_of(tensor.get());
    void* data = get_tensor_mutable_data(values_[index].get());
    const bool stays_half = type == NumberType::kHalf && gives_halves_;
    if (const std::size_t count = count_of(shape); type != NumberType::kFloat && !stays_half) {
      Floats& floats = as_floats_[index];
      if (floats.count < count) {
        floats = {allocate(sizeof(float) * count), count};
      }
      to_floats_.push_back({data, *type, reinterpret_cast<float*>(floats.memory.get()), count});
      data = floats.memory.get();
    }
    return {shape, data, stays_half, names_[index]};
  }

  // In this order, so that each outlives what needs it.
  Place place_;
  std::vector<std::string> names_;
  Owned<MemoryInfo> memory_info_;
  bool takes_halves_;
  InputLayout layout_;
  bool gives_halves_;
  std::vector<driver::Memory> inputs_;  // the pictures first
  Owned<RunOptions> options_;
  Owned<IoBinding> bound_;
  std::vector<Owned<Value>> values_;
  std::vector<Floats> as_floats_;
  std::vector<Conversion> to_floats_;
  std::vector<OutputTensor> outputs_;
  driver::Graph graph_;
};

}  // namespace

std::unique_ptr<Binding> bind(Place place, const Signature& signature, const BatchShape& shape,
                              const WantedOutputs& wanted) {
  return std::make_unique<OnnxBinding>(std::move(place), signature, shape, wanted);
}

}  // namespace cudavision::ort
