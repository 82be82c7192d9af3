// POSTs lines to an http:// or https:// address.
#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <format>
#include <stdexcept>

#include "readers/regex.h"
#include "report/link.h"

namespace cudavision {
namespace {

constexpr long kConnectSeconds = 10;
constexpr long kAnswerSeconds = 30;
constexpr curl_off_t kLongestRetryAfter = 300;  // seconds

// The path is often the secret. And with a further @, what seems the host may be part of a login.
std::string without_path(const std::string& bare_uri) {
  return bare_uri.find('@') != std::string::npos
             ? Regex("(?s)//.*").replace(bare_uri, "//***")
             : Regex("(?s)^(.*?//[^/?#]*+)(?!/?$).+").replace(bare_uri, "\\1/***");
}

// The fault is in the lines, so sending them again would only hold up those behind them.
bool refuses_content(long status) { return status == 400 || status == 413 || status == 422; }

const char* meaning_of(long status) {
  switch (status) {
    case 401:
    case 403:
      return "refuses the login";
    case 404:
    case 410:
      return "is not found there. Check the path in location";
    case 405:
      return "takes no POST. Check the path in location";
    case 415:
      return "does not take this type of content. Try post-lines=1";
    case 429:
    case 503:
      return "is busy or unavailable";
    default:
      return refuses_content(status) ? "refuses a line"
             : status / 100 == 3     ? "redirects, which is not followed. Give the final address"
                                     : "answers with an error";
  }
}

class Webhook : public Link {
 public:
  Webhook(const Receiver& receiver, int most_lines)
      : shown_(without_path(receiver.address.bare_uri)), most_lines_(most_lines) {
    const Address& address = receiver.address;
    // libcurl would take the first word of the path for a missing host.
    if (const CURLUcode code = curl_url_set(url_.get(), CURLUPART_URL, address.bare_uri.c_str(), 0);
        code != CURLUE_OK || address.bare_uri.find(":///") == address.bare_uri.find(':')) {
      throw std::invalid_argument(
          std::format("location is no valid web address ({}).",
                      curl_url_strerror(code == CURLUE_OK ? CURLUE_NO_HOST : code)));
    }
    set(CURLOPT_CURLU, url_.get());
    if (!address.user.empty()) {
      set(CURLOPT_USERNAME, address.user.c_str());
      set(CURLOPT_PASSWORD, address.password.c_str());
    } else if (address.password.find_first_of("\r\n") != std::string::npos) {
      throw std::invalid_argument("The token in location has a line break.");
    } else if (!address.password.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, address.password.c_str());
    }
    if (!receiver.tls_ca_file.empty()) {
      set(CURLOPT_CAINFO, receiver.tls_ca_file.c_str());
      set(CURLOPT_CAPATH, nullptr);
    }
    headers_.reset(curl_slist_append(
        curl_slist_append(nullptr, "Expect:"),
        most_lines == 1 ? "Content-Type: application/json" : "Content-Type: application/x-ndjson"));
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_USERAGENT, PACKAGE "/" VERSION);
    set(CURLOPT_ERRORBUFFER, details_.data());
    set(
        CURLOPT_WRITEFUNCTION,
        +[](char*, std::size_t size, std::size_t count, void*) { return size * count; });
    set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    set(CURLOPT_TIMEOUT, kAnswerSeconds);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_QUICK_EXIT, 1L);  // or a stop would wait for a name server
  }

  [[nodiscard]] std::string name() const override { return "webhook " + shown_; }

  Receipt deliver(std::span<const std::string> lines, const std::stop_token& stop) override {
    if (lines.empty()) {
      return {};
    }
    lines = lines.first(std::min(lines.size(), lines_at_once_));
    const CURLcode code = post(lines, stop);
    // A status counts even if the rest of the answer has broken off.
    const auto status = info<long>(CURLINFO_RESPONSE_CODE);
    if (code != CURLE_OK && status < 200) {
      return {.problem = describe_failure(code)};
    }
    if (status / 100 == 2) {
      lines_at_once_ = std::min(lines_at_once_ + 1, most_lines_);
      return {lines.size()};
    }
    // Halving finds the line that is at fault, or the size that is taken.
    if (refuses_content(status) && lines.size() > 1) {
      lines_at_once_ = lines.size() / 2;
      return deliver(lines, stop);
    }
    const std::chrono::seconds asked(
        std::min(info<curl_off_t>(CURLINFO_RETRY_AFTER), kLongestRetryAfter));
    return {.problem = std::format("{} (HTTP {}).", meaning_of(status), status),
            .refuses_next = refuses_content(status),
            .least_pause = status == 401 ? std::max(asked, kPauseAfterRefusedLogin) : asked};
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(request_.get(), option, value);
  }

  template <class Value>
  [[nodiscard]] Value info(CURLINFO which) const {
    Value value{};
    curl_easy_getinfo(request_.get(), which, &value);
    return value;
  }

  // Unlike curl_easy_perform, this can be stopped at once.
  CURLcode post(std::span<const std::string> lines, const std::stop_token& stop) {
    std::string body;
    for (const std::string& line : lines) {
      body.append(line).push_back('\n');
    }
    set(CURLOPT_POSTFIELDSIZE, static_cast<long>(body.size()));
    set(CURLOPT_POSTFIELDS, body.c_str());
    CURLM* transfers = transfers_.get();
    const std::stop_callback wake(stop, [&] { curl_multi_wakeup(transfers); });
    curl_multi_add_handle(transfers, request_.get());
    int running = 0;
    while (curl_multi_perform(transfers, &running) == CURLM_OK && running > 0 &&
           !stop.stop_requested()) {
      curl_multi_poll(transfers, nullptr, 0, 1000, nullptr);
    }
    const CURLMsg* end = curl_multi_info_read(transfers, &running);
    const CURLcode code = end != nullptr ? end->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(transfers, request_.get());
    return code;
  }

  // libcurl's details may quote the address, so only those of a certificate are passed on.
  [[nodiscard]] std::string describe_failure(CURLcode code) const {
    if (code == CURLE_PEER_FAILED_VERIFICATION) {
      return std::format("has a certificate that is not trusted ({}). {}", details_.data(),
                         kCertificateRemedy);
    }
    const auto error = static_cast<int>(info<long>(CURLINFO_OS_ERRNO));
    return std::format("cannot be reached ({}).", code == CURLE_COULDNT_CONNECT && error != 0
                                                      ? g_strerror(error)
                                                      : curl_easy_strerror(code));
  }

  std::string shown_;
  std::size_t most_lines_;
  std::size_t lines_at_once_ = most_lines_;
  std::array<char, CURL_ERROR_SIZE> details_{};
  std::unique_ptr<CURLU, Releaser<curl_url_cleanup>> url_{curl_url()};
  std::unique_ptr<curl_slist, Releaser<curl_slist_free_all>> headers_;
  std::unique_ptr<CURLM, Releaser<curl_multi_cleanup>> transfers_{curl_multi_init()};
  std::unique_ptr<CURL, Releaser<curl_easy_cleanup>> request_{curl_easy_init()};
};

}  // namespace

std::unique_ptr<Link> link_to_webhook(const Receiver& receiver, int most_lines) {
  // It is never undone, as the application may use libcurl too.
  static const CURLcode start = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (start != CURLE_OK) {
    throw std::runtime_error(std::format("libcurl cannot start ({}).", curl_easy_strerror(start)));
  }
  return std::make_unique<Webhook>(receiver, most_lines);
}

}  // namespace cudavision
