// Takes the library's events instead of its tree, which would hide a repeated key.
#include <nlohmann/json.hpp>

#include <utility>
#include <vector>

#include "calibration/document.h"
#include "readers/flaw.h"
#include "readers/regex.h"

namespace cudavision::calibration {
namespace {

using Json = nlohmann::json;

class Builder : public Json::json_sax_t {
 public:
  explicit Builder(Document& document) : document_(document) {}

  bool null() override { return scalar(""); }
  bool boolean(bool value) override { return scalar(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return scalar(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return scalar(std::to_string(value)); }
  // The library's text has the locale's decimal mark.
  bool number_float(double value, const std::string& /*text*/) override {
    return scalar(std::format("{}", value));
  }
  bool string(std::string& text) override { return scalar(text); }
  bool binary(binary_t& /*bytes*/) override { return scalar(""); }

  bool key(std::string& text) override {
    key_ = text;
    return true;
  }

  bool start_object(std::size_t /*size*/) override { return open(); }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    std::string_view reason = error.what();
    take_word(reason);  // the library's code for it
    throw Flaw("is not valid JSON:{:.200}. Mend it there.", reason);
  }

 private:
  Node& add(std::string_view text) {
    return document_.add(open_.empty() ? document_.root() : *open_.back(), std::exchange(key_, ""),
                         text);
  }

  bool scalar(std::string_view text) {
    add(text);
    return true;
  }

  bool open() {
    open_.push_back(open_.empty() ? &document_.root() : &add(""));
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  Document& document_;
  std::vector<Node*> open_;
  std::string key_;  // of the value that comes next
};

// Python and OpenCV write NaN, .Nan, -Infinity and .Inf, which JSON lacks. As strings, they harm
// only a field that we read. The first branch skips what is a string already.
std::string with_non_finite_quoted(std::string_view text) {
  const Regex non_finite(
      R"("(?:[^"\\\n]|\\.)*+"?(*SKIP)(*FAIL)|(?i)-?\.?\b(?:nan|inf|infinity)\b)");
  return non_finite.replace(text, R"("\0")");
}

}  // namespace

void parse_json(std::string_view text, Document& document) {
  Builder builder(document);
  Json::sax_parse(with_non_finite_quoted(text), &builder, Json::input_format_t::json,
                  /*strict=*/true, /*ignore_comments=*/true);
}

}  // namespace cudavision::calibration
