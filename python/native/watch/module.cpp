// cudavision._watch: frames and their Scenes, for Python. _watch.pyi describes it.
#include <pybind11/chrono.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <bit>
#include <format>
#include <list>

#include "watch/taps.h"
#include "without_gil.h"

namespace cudavision {
namespace {

namespace py = pybind11;

// Python's hold on a frame's pixels. Past a limit for the whole process, the oldest lose theirs.
// The GIL guards all of it.
class Picture : NoCopy {
 public:
  static inline std::size_t most_bytes = std::size_t{1} << 30;

  Picture(std::shared_ptr<Pixels> pixels, std::string why_none)
      : pixels_(std::move(pixels)), why_none_(std::move(why_none)) {
    if (!pixels_) {
      return;
    }
    place_ = kept().insert(kept().end(), this);
    kept_bytes += pixels_->bytes();
    while (kept_bytes > most_bytes && kept().front() != this) {
      kept().front()->let_go();
    }
  }
  ~Picture() { let_go(); }

  [[nodiscard]] std::optional<int> cuda_device() const { return pixels()->cuda_device(); }

  void write_rgb(const std::array<int, 4>& corners, std::uintptr_t out,
                 std::uintptr_t stream) const {
    const std::shared_ptr<Pixels> held = pixels();
    const WithoutGil release;
    held->write_rgb({corners[0], corners[1], corners[2], corners[3]},
                    std::bit_cast<std::uint8_t*>(out), std::bit_cast<CUstream>(stream));
  }

 private:
  static inline std::size_t kept_bytes = 0;

  // The oldest first. It is never freed, as an embedded Python may outlive our static objects.
  static std::list<Picture*>& kept() {
    static auto& all = *new std::list<Picture*>;
    return all;
  }

  [[nodiscard]] const std::shared_ptr<Pixels>& pixels() const {
    if (!pixels_ && why_none_.empty()) {
      throw std::runtime_error(std::format(
          "Of the frames that are kept, only the latest {} MiB keep their pictures. Call tensor() "
          "in the loop, and keep what you need of it.",
          most_bytes >> 20));
    }
    if (!pixels_) {
      throw std::runtime_error(why_none_);
    }
    return pixels_;
  }

  void let_go() {
    if (pixels_) {
      kept().erase(place_);
      kept_bytes -= pixels_->bytes();
      pixels_.reset();
    }
  }

  std::shared_ptr<Pixels> pixels_;
  std::string why_none_;
  std::list<Picture*>::iterator place_;
};

template <class Number>
std::optional<Number> unless_negative(Number number) {
  return number >= 0 ? std::optional(number) : std::nullopt;
}

std::optional<GstClockTime> if_valid(GstClockTime time) {
  return GST_CLOCK_TIME_IS_VALID(time) ? std::optional(time) : std::nullopt;
}

py::tuple row_of(const Box& box) {
  return py::make_tuple(box.left, box.top, box.width(), box.height());
}

py::tuple row_of(const RankedClass& ranked) {
  return py::make_tuple(ranked.label, ranked.confidence, unless_negative(ranked.id));
}

py::tuple row_of(const PlacedEvent& placed) {
  const SceneEvent& event = placed.event;
  return py::make_tuple(row_of(event.box), name_of(event.kind), valid_utf8(event.zone).get(),
                        event.label, event.track,
                        event.direction ? std::optional(name_of(*event.direction)) : std::nullopt,
                        event.duration, event.count, if_valid(placed.position));
}

template <class Item>
py::list rows_of(const std::vector<Item>& items);

py::tuple row_of(const std::pair<Detection, Findings::Classes>& object) {
  const auto& [found, classes] = object;
  return py::make_tuple(found.label, unless_negative(found.confidence), row_of(found.box),
                        unless_negative(found.class_id), found.track, rows_of(classes),
                        found.is_carried);
}

py::tuple row_of(const std::pair<Zone, Findings::Classes>& counted) {
  const auto& [zone, classes] = counted;
  return py::make_tuple(rows_of(classes), valid_utf8(zone.name).get(), zone.inside, zone.entered,
                        zone.forward, zone.backward);
}

template <class Item>
py::list rows_of(const std::vector<Item>& items) {
  py::list rows;
  for (const Item& item : items) {
    rows.append(row_of(item));
  }
  return rows;
}

py::object take_from(Inbox& inbox, std::chrono::duration<double> patience) {
  std::optional<Inbox::Taken> taken = [&] {
    const WithoutGil release;
    return inbox.take(patience);
  }();
  if (!taken) {
    return py::none();
  }
  if (!taken->arrival) {
    return py::make_tuple(taken->source, py::none());
  }
  Arrival& frame = *taken->arrival;
  return py::make_tuple(
      taken->source,
      py::make_tuple(frame.index, if_valid(frame.position), frame.size.width, frame.size.height,
                     rows_of(frame.findings.objects), rows_of(frame.findings.classes),
                     rows_of(frame.events), rows_of(frame.findings.zones),
                     std::make_unique<Picture>(std::move(frame.pixels), frame.why_no_pixels)));
}

using BoxRow = std::tuple<std::string, double, std::array<int, 4>, int>;

void answer_with(Inbox& inbox, int source, const std::vector<BoxRow>& rows) {
  std::vector<Detection> detections;
  detections.reserve(rows.size());
  for (const auto& [label, confidence, corners, class_id] : rows) {
    detections.push_back({{corners[0], corners[1], corners[2], corners[3]},
                          class_id,
                          valid_utf8(label).get(),
                          confidence});
  }
  inbox.answer(source, std::move(detections));
}

void use_primary_context(GstElement* pipeline, int device) try {
  if (device < driver::count_devices()) {
    const MiniRef<GstContext> context(
        gst_context_new_cuda_context(driver::primary_context_for_pipelines(device)));
    gst_element_set_context(pipeline, context.get());
  }
} catch (const std::runtime_error& error) {
  GST_DEBUG_OBJECT(pipeline, "The elements will tell what is wrong: %s", error.what());
}

}  // namespace

PYBIND11_MODULE(_watch, module) {
  module.def("register_taps", register_taps);
  module.def("use_primary_context", use_primary_context, py::call_guard<WithoutGil>());
  py::class_<Picture>(module, "Picture")
      .def_readwrite_static("most_bytes", &Picture::most_bytes)
      .def("cuda_device", &Picture::cuda_device)
      .def("write_rgb", &Picture::write_rgb);
  py::class_<Inbox, std::shared_ptr<Inbox>>(module, "Inbox")
      .def(py::init<int>())
      .def("connect", [](std::shared_ptr<Inbox> inbox, GstElement* tap,
                         int source) { connect_tap(tap, std::move(inbox), source); })
      .def("take", take_from)
      .def("answer", answer_with)
      .def("end", &Inbox::end);
}

}  // namespace cudavision
