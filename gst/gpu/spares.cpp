#include "gpu/spares.h"

#include <pthread.h>

#include <algorithm>
#include <format>

#include "common/sleep.h"

namespace cudavision {
namespace {

constexpr std::chrono::seconds kLifetime{3};
// What stays when a new kind is asked for. Files that all differ would otherwise fill the GPU.
constexpr std::size_t kMostBesideNewKind = std::size_t{256} << 20U;

std::string memory_kind(Spares::Place place, std::size_t bytes) {
  return std::format("{} {}", place == Spares::Place::kDevice ? "device" : "pinned", bytes);
}

}  // namespace

std::shared_ptr<Spares> Spares::of(GstCudaContext* context) {
  static std::mutex mutex;
  static std::map<GstCudaContext*, std::weak_ptr<Spares>> all;
  const std::scoped_lock lock(mutex);
  std::erase_if(all, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Spares> spares = all[context].lock();
  if (!spares) {
    all[context] = spares = std::make_shared<Spares>(context);
  }
  return spares;
}

Spares::Spares(GstCudaContext* context)
    : context_(share_object(context)), sweeper_([this](const std::stop_token& stop) {
        pthread_setname_np(pthread_self(), "cudavision-tidy");
        while (sleep_for(Seconds(1), stop)) {
          free_old();
        }
      }) {}

Spares::Thing Spares::take(const std::string& kind) {
  std::unique_lock lock(mutex_);
  const bool is_new = wanted_.insert_or_assign(kind, Clock::now()).second;
  if (const auto found = std::ranges::find(spares_, kind, &Spare::kind); found != spares_.end()) {
    Thing thing = std::move(found->thing);
    spares_.erase(found);
    return thing;
  }
  lock.unlock();
  if (is_new) {
    shrink_to(kMostBesideNewKind);
  }
  return nullptr;
}

void Spares::keep(std::string kind, std::size_t bytes, Thing thing) {
  const std::scoped_lock lock(mutex_);
  spares_.push_front({std::move(kind), bytes, std::move(thing), Clock::now()});
}

driver::Memory Spares::take_memory(Place place, std::size_t bytes) {
  if (const Thing spare = take(memory_kind(place, bytes))) {
    return std::static_pointer_cast<std::uint8_t>(spare);
  }
  const auto allocate = [&] {
    return place == Place::kDevice ? driver::allocate_on_device(context_.get(), bytes)
                                   : driver::allocate_pinned(context_.get(), bytes);
  };
  try {
    return allocate();
  } catch (const std::runtime_error&) {
    shrink_to(0);
    return allocate();
  }
}

void Spares::keep_memory(Place place, std::size_t bytes, driver::Memory memory) {
  keep(memory_kind(place, bytes), bytes, std::move(memory));
}

void Spares::shrink_to(std::size_t most_bytes) {
  std::list<Spare> freed_when_unlocked;
  const std::scoped_lock lock(mutex_);
  std::size_t bytes = 0;
  const auto first = std::ranges::find_if(
      spares_, [&](const Spare& spare) { return (bytes += spare.bytes) >= most_bytes; });
  freed_when_unlocked.splice(freed_when_unlocked.end(), spares_, first, spares_.end());
}

void Spares::free_old() {
  std::list<Spare> freed_when_unlocked;
  const std::scoped_lock lock(mutex_);
  const Clock::time_point limit = Clock::now() - kLifetime;
  std::erase_if(wanted_, [&](const auto& entry) { return entry.second < limit; });
  const auto first =
      std::ranges::find_if(spares_, [&](const Spare& spare) { return spare.since < limit; });
  freed_when_unlocked.splice(freed_when_unlocked.end(), spares_, first, spares_.end());
}

}  // namespace cudavision
