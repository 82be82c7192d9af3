// What a compiled kernel is called with. The library includes this, and it starts every kernel's
// text, so the two always agree.
#ifndef CUDAVISION_JIT_ARGUMENTS
#define CUDAVISION_JIT_ARGUMENTS

namespace cudavision::jit {

inline constexpr int kMostParams = 64;

struct Rows {
  unsigned char* data;
  long long frame_step;  // bytes, for a batch
  int pitch;
};

// A weighted sum of three values.
struct Mix {
  float first, second, third, offset;
};

struct ParamValues {
  unsigned long long are_set;  // a bit for each; the others keep the value in their PARAM
  float values[kMostParams];
};

struct Arguments {
  Rows in[3];
  Rows out[3];
  int width;
  int height;
  int is_aligned;  // every run starts where the GPU's vector loads and stores need it to
  float time;
  Mix to_rgb[3];    // of the stored components
  Mix from_rgb[3];  // gives them
  ParamValues params;
};

}  // namespace cudavision::jit

#endif
