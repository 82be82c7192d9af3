#include <algorithm>
#include <vector>

#include "detect/decode.h"

namespace cudavision::cpu {

void find_objects(const detect::Outputs& outputs, std::span<const detect::Query> queries,
                  detect::Found* found) {
  std::vector<detect::Candidate> passed;
  for (int input = 0; input < std::ssize(queries); ++input, ++found) {
    const detect::Query& query = queries[input];
    found->count = found->faults = 0;
    passed.clear();
    for (int index = 0; index < outputs.candidates(); ++index) {
      const detect::Candidate candidate = decode(outputs, input, index, least_score(query));
      const int faults = faults_of(candidate, query);
      found->faults |= faults;
      if (faults == 0 && passes(candidate, query)) {
        passed.push_back(candidate);
      }
    }
    std::ranges::stable_sort(passed, std::greater{}, &detect::Candidate::score);
    for (const detect::Candidate& candidate : passed) {
      if (found->count < query.most_objects && std::ranges::none_of(
                                                   std::span(found->objects).first(found->count),
                                                   [&](const detect::Candidate& kept) {
                                                     return suppresses(kept, candidate,
                                                                       query.nms_iou);
                                                   })) {
        found->objects.at(found->count++) = candidate;
      }
    }
    found->count = without_surplus(found->objects.data(), found->count, query);
  }
}

}  // namespace cudavision::cpu
