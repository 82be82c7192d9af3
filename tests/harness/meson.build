# The tests' own code is the same in every build, so ccache compiles it once.
unchecked = ['optimization=0', 'b_sanitize=none']
harness_deps = [common_dep]
foreach name : ['gstreamer-app-1.0', 'gstreamer-codecparsers-1.0', 'gstreamer-controller-1.0', 'pybind11']
  harness_deps += dependency(name, include_type: 'system', required: tests_option, disabler: true)
endforeach
if tests_option.require(python.found(), error_message: 'The tests need python3.').allowed()
  python.extension_module(
    'harness',
    files('../../gst/source/h264.cpp', 'arrivals.cpp', 'buffers.cpp', 'kernels.cpp', 'metadata.cpp', 'module.cpp', 'pipeline.cpp', 'stand_in_webcam.cpp'),
    dependencies: [
      harness_deps,
      python.dependency(include_type: 'system', required: tests_option, disabler: true),
    ],
    override_options: unchecked,
  )
endif

# libgstcuda insists on finding these, but the tests never reach them.
unsupported_calls = '''
  cuCtxDisablePeerAccess cuCtxEnablePeerAccess cuCtxGetLimit cuCtxSetLimit cuCtxSynchronize
  cuGLGetDevices_v2 cuGraphicsGLRegisterBuffer cuGraphicsGLRegisterImage cuGraphicsMapResources
  cuGraphicsResourceGetMappedPointer_v2 cuGraphicsResourceSetMapFlags_v2
  cuGraphicsSubResourceGetMappedArray cuGraphicsUnmapResources cuGraphicsUnregisterResource
  cuIpcCloseMemHandle cuIpcGetEventHandle cuIpcGetMemHandle cuIpcOpenEventHandle
  cuIpcOpenMemHandle cuMemcpy2D_v2 cuMemcpyDtoDAsync_v2 cuMemcpyDtoD_v2
  cuMemcpyDtoHAsync_v2 cuMemcpyDtoH_v2 cuMemcpyHtoDAsync_v2 cuMemcpyHtoD_v2 cuMemsetD2D16Async
  cuMemsetD2D16_v2 cuMemsetD2D32Async cuMemsetD2D32_v2 cuMemsetD2D8Async cuMemsetD2D8_v2
  cuModuleGetFunction cuModuleLoadData cuModuleUnload cuTexObjectCreate cuTexObjectDestroy
'''
stand_in_link_args = ['-Wl,-soname,libcuda.so.1']
foreach name : unsupported_calls.split()
  stand_in_link_args += f'-Wl,--defsym=@name@=cuGetExportTable'
endforeach

# The suffixes keep these from GStreamer's registry and from the dynamic linker's search.
shared_library(
  'stand-in-driver',
  files('stand_in_driver.cpp', 'stand_in_kernels.cpp', 'stand_in_nvrtc.cpp'),
  name_prefix: '',
  name_suffix: 'preload',
  dependencies: [kernels_dep, cuda_headers_dep, jit_dep],
  link_args: stand_in_link_args,
)

# Preloaded after that, it is what dlopen finds under nvJPEG's name.
cuda_major = meson.get_compiler('cuda').version().split('.')[0]
shared_module(
  'stand-in-nvjpeg',
  files('../../gst/report/jpeg/on_cpu.cpp', 'stand_in_nvjpeg.cpp'),
  name_prefix: '',
  name_suffix: 'preload',
  dependencies: [
    kernels_dep,
    gst_dep.partial_dependency(compile_args: true, includes: true),
    dependency('libjpeg', include_type: 'system'),
  ],
  link_args: f'-Wl,-soname,libnvjpeg.so.@cuda_major@',
  override_options: unchecked,
)

shared_module(
  'nvcodec',
  'stand_in_nvcodec.cpp',
  name_prefix: '',
  name_suffix: 'stand-in',
  dependencies: gst_dep,
  override_options: unchecked,
)

shared_module(
  'nvtx-log',
  'nvtx_log.cpp',
  name_prefix: '',
  name_suffix: 'inject',
  dependencies: cuda_headers_dep,
)

shared_module(
  'cuda-trace',
  'cuda_trace.cpp',
  name_prefix: '',
  name_suffix: 'inject',
  dependencies: dependency(
    'cuda',
    modules: ['cudart', 'cupti'],
    static: false,
    include_type: 'system',
    required: tests_option,
    disabler: true,
  ),
)

thread_sanitizer = ['-fsanitize=thread', '-g']
if cpp.links('int main() {}', args: thread_sanitizer, name: 'ThreadSanitizer')
  executable(
    'batcher-stress',
    files('../../gst/infer/batcher.cpp', '../../gst/element/outbox.cpp', 'batcher_stress.cpp'),
    cpp_args: thread_sanitizer,
    link_args: thread_sanitizer,
    dependencies: gst_dep.partial_dependency(compile_args: true, includes: true),
    override_options: unchecked,
  )
endif
