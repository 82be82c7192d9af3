#include "classify/classification.h"

#include "classify/scores.h"

namespace cudavision {
namespace {

double area_of(const Box& box) { return box.is_empty() ? 0 : 1.0 * box.width() * box.height(); }

// The classes of the remembered box that overlaps this one most, if any does by much.
std::vector<RankedClass> recall(const Recollection& recollection, const Box& box) {
  double best_share = 0.3;  // of the union
  std::vector<RankedClass> best;
  for (const auto& [earlier, classes] : recollection) {
    const double common = area_of(intersection(earlier, box));
    if (const double share = common / (area_of(earlier) + area_of(box) - common);
        share > best_share) {
      best_share = share;
      best = classes;
    }
  }
  return best;
}

}  // namespace

void Classification::tell_batcher(void (Batcher::*call)(Batcher::Job&)) const {
  if (parts_.job) {
    (*parts_.classifier->batcher.*call)(*parts_.job);
  }
}

void Classification::remember_scores() const {
  const Classifier& classifier = *parts_.classifier;
  const std::size_t classes = classifier.batcher->facts().classes;
  parts_.recollection->clear();
  for (std::size_t index = 0; index < parts_.subjects.size(); ++index) {
    const auto scores =
        std::span(Batcher::outcome_of(*parts_.job).scores).subspan(index * classes, classes);
    parts_.recollection->emplace_back(
        parts_.subjects[index].box,
        best_classes(scores, classifier.card, parts_.top_k, parts_.threshold));
  }
}

void Classification::annotate(GstBuffer* out) {
  if (!parts_.is_skipped) {
    remember_scores();
  }
  Verdict verdict{GST_ELEMENT_NAME(parts_.element), parts_.stream_id, parts_.is_skipped};
  for (std::size_t index = 0; index < parts_.subjects.size(); ++index) {
    const Subject& subject = parts_.subjects[index];
    Result result{parts_.is_skipped ? recall(*parts_.recollection, subject.box)
                                    : parts_.recollection->at(index).second,
                  subject.index ? std::optional(subject.box) : std::nullopt, subject.label};
    if (!result.classes.empty()) {
      attach_classes(out, subject.index, result.classes);
      post(result, GST_BUFFER_PTS(out));
      verdict.results.push_back(std::move(result));
    }
  }
  attach_verdict(out, verdict);
}

void Classification::post(const Result& result, GstClockTime pts) const {
  const Classifier& classifier = *parts_.classifier;
  const OwnedString path = valid_utf8(classifier.path);
  OwnedStructure fields = describe(result, "cudaclassify");
  gst_structure_set(
      fields.get(), "stream-id", G_TYPE_STRING, parts_.stream_id.c_str(), "pts", G_TYPE_UINT64, pts,
      "carried", G_TYPE_BOOLEAN, static_cast<gboolean>(parts_.is_skipped), "device", G_TYPE_STRING,
      classifier.device.c_str(), "model", G_TYPE_STRING, path.get(), "batch-size", G_TYPE_INT,
      parts_.job ? Batcher::outcome_of(*parts_.job).batch_size : 0, nullptr);
  gst_element_post_message(parts_.element,
                           gst_message_new_element(GST_OBJECT(parts_.element), fields.release()));
}

}  // namespace cudavision
