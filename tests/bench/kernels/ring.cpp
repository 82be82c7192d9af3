#include "ring.h"

#include <algorithm>
#include <chrono>

namespace cudavision::bench {
namespace {

constexpr int kRounds = 7;

}  // namespace

FrameRing::FrameRing(const Image& shape, const Bytes& frame, int batch, Executor executor)
    : arena_(executor), input_bytes_(frame.size() * batch) {
  const std::size_t least_bytes = executor.stream ? 256 << 20 : 16 << 20;
  const std::size_t slots = std::max<std::size_t>(least_bytes / input_bytes_ + 1, 2);
  const std::size_t output_bytes = 2 * input_bytes_;  // NPP's Sobel writes 16 bits
  std::uint8_t* inputs = arena_.zeros(slots * input_bytes_);
  std::uint8_t* outputs = arena_.zeros(slots * output_bytes);
  for (std::size_t index = 0; index < slots * batch; ++index) {
    arena_.copy(index == 0 ? frame.data() : inputs, inputs + index * frame.size(), frame.size());
  }
  for (std::size_t slot = 0; slot < slots; ++slot) {
    slots_.emplace_back(shape.packed_at(inputs + slot * input_bytes_),
                        shape.packed_at(outputs + slot * output_bytes));
  }
}

Bytes FrameRing::result(const Operation& operation, std::size_t bytes) const {
  const auto& [in, out] = slots_.front();
  Bytes result(bytes);  // so that no earlier result passes for this one
  arena_.copy(result.data(), out.stored(0).data, bytes);
  operation(in, out);
  arena_.copy(out.stored(0).data, result.data(), bytes);
  return result;
}

double FrameRing::microseconds(const Operation& operation) const {
  run_round(operation);
  std::vector<double> seconds;
  if (const auto stream = arena_.executor().stream) {
    seconds = seconds_on_gpu(operation, *stream);
  }
  while (seconds.size() < kRounds) {
    const auto start = std::chrono::steady_clock::now();
    run_round(operation);
    seconds.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(seconds);
  return 1e6 * seconds[kRounds / 2] / static_cast<double>(slots_.size());
}

double FrameRing::microseconds_of_peer(const Operation& operation) const {
  constexpr double kLongBesideALaunch = 1000;
  constexpr double kLongBesideAnInterruption = 20'000;
  const auto one_call = [&] {
    const auto start = std::chrono::steady_clock::now();
    operation(slots_.back().first, slots_.back().second);
    check(cudaStreamSynchronize(arena_.executor().stream.value_or(nullptr)));
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
        .count();
  };
  double least = one_call();
  for (int call = 1; call < 3 && least < kLongBesideAnInterruption; ++call) {
    least = std::min(least, one_call());
  }
  return least > kLongBesideALaunch ? least : microseconds(operation);
}

void FrameRing::run_round(const Operation& operation) const {
  for (const auto& [in, out] : slots_) {
    operation(in, out);
  }
}

// A round is replayed as a graph, which leaves out the host's time.
std::vector<double> FrameRing::seconds_on_gpu(const Operation& operation, CudaStream stream) const {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  run_round(operation);
  const auto graph =
      own(cudaGraphDestroy, [&](auto* made) { return cudaStreamEndCapture(stream, made); });
  const auto replay = own(cudaGraphExecDestroy,
                          [&](auto* made) { return cudaGraphInstantiate(made, graph.get()); });
  const auto create_event = [](auto* made) { return cudaEventCreate(made); };
  const auto start = own(cudaEventDestroy, create_event);
  const auto stop = own(cudaEventDestroy, create_event);
  std::vector<double> seconds(kRounds);
  for (double& elapsed : seconds) {
    check(cudaGraphLaunch(replay.get(), stream));  // hides the timed one's launch
    check(cudaEventRecord(start.get(), stream));
    check(cudaGraphLaunch(replay.get(), stream));
    check(cudaEventRecord(stop.get(), stream));
    check(cudaEventSynchronize(stop.get()));
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()));
    elapsed = milliseconds / 1e3;
  }
  return seconds;
}

}  // namespace cudavision::bench
