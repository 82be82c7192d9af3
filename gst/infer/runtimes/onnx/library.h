// The part of ONNX Runtime's C API that we use. Its wheels hold no headers, and its functions keep
// their places in one table from release to release, so each is named here by its place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>

namespace cudavision::ort {

// Opens the library, or throws an error that says how to install it.
void* const* function_table();
// Before the first use of the CUDA provider, which has no path to the libraries that it needs.
void load_cuda_libraries();
// After a capture has failed, or the provider would report that after its next kernel.
void forget_cuda_error();

template <int kReleasePlace>
struct Object {
  struct Release {
    void operator()(Object* object) const {
      reinterpret_cast<void (*)(Object*)>(function_table()[kReleasePlace])(object);
    }
  };
};
template <class T>
using Owned = std::unique_ptr<T, typename T::Release>;

using Env = Object<92>;
using Status = Object<93>;
using MemoryInfo = Object<94>;
using Session = Object<95>;
using Value = Object<96>;
using RunOptions = Object<97>;
using TypeInfo = Object<98>;
using TensorInfo = Object<99>;
using SessionOptions = Object<100>;
using Metadata = Object<118>;
using Allocator = Object<132>;
using IoBinding = Object<135>;
using TensorRtOptions = Object<174>;
using CudaOptions = Object<208>;

// Throws the status's text, unless it is null.
void check(Status* status);

template <int kPlace, class... Parameters>
struct Function {
  void operator()(Parameters... arguments) const {
    check(reinterpret_cast<Status* (*)(Parameters...)>(function_table()[kPlace])(arguments...));
  }
};

// For a function whose last parameter receives the result.
template <int kPlace, class Result, class... Parameters>
struct Getter {
  Result operator()(Parameters... arguments) const {
    Result result{};
    Function<kPlace, Parameters..., Result*>{}(arguments..., &result);
    return result;
  }
};

// The same, for a result that the caller must release.
template <int kPlace, class Result, class... Parameters>
struct Maker {
  Owned<Result> operator()(Parameters... arguments) const {
    return Owned<Result>(Getter<kPlace, Result*, Parameters...>{}(arguments...));
  }
};

// As onnx.proto numbers them.
inline constexpr int kFloat = 1;
inline constexpr int kInt32 = 6;
inline constexpr int kInt64 = 7;
inline constexpr int kHalf = 10;
inline constexpr int kDouble = 11;

inline constexpr int kLogOnlyFatal = 4;

using Text = const char*;
using Count = std::size_t;

// NOLINTBEGIN(readability-identifier-naming): these are functions
inline constexpr Maker<3, Env, int, Text> create_env;
inline constexpr Function<6, Env*> disable_telemetry_events;
inline constexpr Maker<7, Session, Env*, Text, SessionOptions*> create_session;
inline constexpr Maker<10, SessionOptions> create_session_options;
inline constexpr Function<17, SessionOptions*> disable_mem_pattern;
inline constexpr Function<22, SessionOptions*, int> set_session_log_severity_level;
inline constexpr Function<23, SessionOptions*, int> set_session_graph_optimization_level;
inline constexpr Function<24, SessionOptions*, int> set_intra_op_num_threads;
inline constexpr Getter<30, Count, Session*> session_get_input_count;
inline constexpr Getter<31, Count, Session*> session_get_output_count;
inline constexpr Maker<33, TypeInfo, Session*, Count> session_get_input_type_info;
inline constexpr Maker<34, TypeInfo, Session*, Count> session_get_output_type_info;
inline constexpr Getter<36, char*, Session*, Count, Allocator*> session_get_input_name;
inline constexpr Getter<37, char*, Session*, Count, Allocator*> session_get_output_name;
inline constexpr Maker<39, RunOptions> create_run_options;
inline constexpr Maker<49, Value, MemoryInfo*, void*, Count, const std::int64_t*, Count, int>
    create_tensor_with_data;
inline constexpr Getter<51, void*, Value*> get_tensor_mutable_data;
inline constexpr Getter<55, TensorInfo*, TypeInfo*> cast_type_info_to_tensor_info;
inline constexpr Getter<60, int, TensorInfo*> get_tensor_element_type;
inline constexpr Getter<61, Count, TensorInfo*> get_dimensions_count;
inline constexpr Function<62, TensorInfo*, std::int64_t*, Count> get_dimensions;
inline constexpr Function<63, TensorInfo*, Text*, Count> get_symbolic_dimensions;
inline constexpr Maker<65, TensorInfo, Value*> get_tensor_type_and_shape;
inline constexpr Maker<68, MemoryInfo, Text, int, int, int> create_memory_info;
inline constexpr Function<76, Allocator*, void*> allocator_free;
inline constexpr Getter<78, Allocator*> get_default_allocator;
inline constexpr Maker<111, Metadata, Session*> session_get_model_metadata;
inline constexpr Getter<116, char*, Metadata*, Allocator*, Text> lookup_custom_metadata;
inline constexpr Getter<123, std::int64_t, Metadata*, Allocator*, char***> get_custom_metadata_keys;
inline constexpr Function<124, SessionOptions*, Text, std::int64_t>
    add_free_dimension_override_by_name;
inline constexpr Function<130, SessionOptions*, Text, Text> add_session_config_entry;
inline constexpr Maker<131, Allocator, Session*, MemoryInfo*> create_allocator;
inline constexpr Function<133, Session*, RunOptions*, IoBinding*> run_with_binding;
inline constexpr Maker<134, IoBinding, Session*> create_io_binding;
inline constexpr Function<136, IoBinding*, Text, Value*> bind_input;
inline constexpr Function<138, IoBinding*, Text, MemoryInfo*> bind_output_to_device;
inline constexpr Getter<140, Count, IoBinding*, Allocator*, Value***> get_bound_output_values;
inline constexpr Function<165, RunOptions*, Text, Text> add_run_config_entry;
inline constexpr Function<170, SessionOptions*, TensorRtOptions*> append_tensorrt_provider;
inline constexpr Maker<171, TensorRtOptions> create_tensorrt_options;
inline constexpr Function<172, TensorRtOptions*, const Text*, const Text*, Count>
    update_tensorrt_options;
inline constexpr Function<204, SessionOptions*, CudaOptions*> append_cuda_provider;
inline constexpr Maker<205, CudaOptions> create_cuda_options;
inline constexpr Function<206, CudaOptions*, const Text*, const Text*, Count> update_cuda_options;
inline constexpr Function<261, TensorRtOptions*, Text, void*> update_tensorrt_option_with_value;
inline constexpr Function<263, CudaOptions*, Text, void*> update_cuda_option_with_value;
// NOLINTEND(readability-identifier-naming)

// For the texts and the lists that the default allocator has made.
struct Free {
  void operator()(void* memory) const { allocator_free(get_default_allocator(), memory); }
};
template <class T>
using Allocated = std::unique_ptr<T, Free>;

// The process has only one.
Env* environment();

}  // namespace cudavision::ort
