// Publishes each line to an mqtt:// or mqtts:// address, with QoS 1.
#include <mosquitto.h>
#include <mqtt_protocol.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <format>
#include <future>
#include <map>
#include <optional>
#include <random>
#include <thread>
#include <utility>

#include "readers/regex.h"
#include "report/link.h"

namespace cudavision {
namespace {

constexpr std::chrono::seconds kBrokerPatience{10};
constexpr std::chrono::milliseconds kStopCheck{20};
constexpr std::chrono::milliseconds kTlsSetUp{500};
// A broker that has restarted forgets most subscribers, and discards what comes before they are
// back. Clients commonly try again once a second.
constexpr std::chrono::seconds kWaitForSubscribers{2};
constexpr int kKeepAliveSeconds = 30;

struct Broker {
  Receiver receiver;
  std::string host;
  int port;
  std::string topic;
};

// By hand, as a URI's parser would take the wildcard # for the start of a fragment.
Broker parse_broker(Receiver receiver) {
  const Address& address = receiver.address;
  std::vector<std::string> parts =
      Regex(R"((?s)^\w+://(?|\[([\w:.%]+)\]|([\w.-]+))(?::(\d{1,5}))?(?:/(.*))?$)")
          .find(address.bare_uri);
  parts.resize(4);
  const int port = !parts[2].empty() ? std::stoi(parts[2]) : receiver.uses_tls ? 8883 : 1883;
  if (parts[1].empty() || port < 1 || port > 65535) {
    throw std::invalid_argument(
        "location has no valid host and port. Write it as mqtt://host:1883/topic.");
  }
  const OwnedString unescaped(g_uri_unescape_string(parts[3].c_str(), nullptr));
  std::string topic = unescaped ? unescaped.get() : parts[3];
  if (topic.empty() || topic.find('?') != std::string::npos ||
      mosquitto_pub_topic_check(topic.c_str()) != MOSQ_ERR_SUCCESS ||
      mosquitto_validate_utf8(topic.c_str(), static_cast<int>(topic.size())) != MOSQ_ERR_SUCCESS) {
    throw std::invalid_argument(std::format(
        "{} has {}. End it with one, as in mqtt://host/site/door.", address.shown,
        topic.empty() ? "no topic"
                      : "no topic to publish to, which is UTF-8 text without +, # or ?"));
  }
  if (address.user.empty() && !address.password.empty()) {
    throw std::invalid_argument(
        "There is a password but no user. Write location as mqtt://user@host/topic.");
  }
  return {std::move(receiver), parts[1], port, std::move(topic)};
}

// A broker throws out a client when another comes with its id. All take ids of 23 characters.
std::string new_client_id() {
  std::random_device random;
  return std::format("cudavision{:08x}{:05x}", random(), random() >> 12U);
}

// One connection. A failure is thrown as a Lost, and then it is of no further use.
class Session : NoCopy, public std::enable_shared_from_this<Session> {
 public:
  struct Lost : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  Session(Broker broker, int version)
      : broker_(std::move(broker)), client_(mosquitto_new(new_client_id().c_str(), true, this)) {
    if (!client_) {
      throw std::bad_alloc();
    }
    mosquitto_int_option(client_.get(), MOSQ_OPT_PROTOCOL_VERSION, version);
    mosquitto_int_option(client_.get(), MOSQ_OPT_TCP_NODELAY, 1);
    listen();
  }
  ~Session() { mosquitto_disconnect(client_.get()); }

  void connect(const std::stop_token& stop) {
    const auto& [address, uses_tls, tls_ca_file] = broker_.receiver;
    if (!address.user.empty()) {
      check(
          mosquitto_username_pw_set(client_.get(), address.user.c_str(),
                                    address.password.empty() ? nullptr : address.password.c_str()));
    }
    if (uses_tls) {
      check(tls_ca_file.empty() ? mosquitto_int_option(client_.get(), MOSQ_OPT_TLS_USE_OS_CERTS, 1)
                                : mosquitto_tls_set(client_.get(), tls_ca_file.c_str(), nullptr,
                                                    nullptr, nullptr, nullptr));
    }
    open_socket(stop);
    work_until(stop, [&] { return answer_.has_value(); });
  }

  void idle(std::chrono::seconds time, const std::stop_token& stop) {
    const auto end = std::chrono::steady_clock::now() + time;
    work_until(stop, [&] { return std::chrono::steady_clock::now() >= end; });
  }

  // Counts in `receipt` as the broker acknowledges, so that the count outlasts a failure.
  void publish(std::span<const std::string> lines, Receipt& receipt, const std::stop_token& stop) {
    work({});  // finds a connection that was closed meanwhile, and keeps an idle one alive
    int code = MOSQ_ERR_SUCCESS;
    std::vector<int> ids;
    for (const std::string& line : lines) {
      int id = 0;
      code = mosquitto_publish(client_.get(), &id, broker_.topic.c_str(),
                               static_cast<int>(line.size()), line.data(), 1, false);
      if (code == MOSQ_ERR_OVERSIZE_PACKET) {
        break;
      }
      check(code);
      ids.push_back(id);
    }
    for (const int id : ids) {
      work_until(stop, [&] { return acknowledged_.contains(id); });
      if (const int reason = acknowledged_.extract(id).mapped(); reason >= MQTT_RC_UNSPECIFIED) {
        throw Lost(std::format("does not let this user publish to that topic ({}).",
                               mosquitto_reason_string(reason)));
      }
      ++receipt.delivered;
    }
    if (code == MOSQ_ERR_OVERSIZE_PACKET) {
      receipt.problem = "takes no message as long as one of the lines.";
      receipt.refuses_next = true;
    }
  }

  [[nodiscard]] bool has_refused_login() const {
    const int answer = answer_.value_or(0);
    return answer == CONNACK_REFUSED_BAD_USERNAME_PASSWORD ||
           answer == CONNACK_REFUSED_NOT_AUTHORIZED || answer == MQTT_RC_BAD_USERNAME_OR_PASSWORD ||
           answer == MQTT_RC_NOT_AUTHORIZED;
  }

  // An old broker says so, or just hangs up.
  [[nodiscard]] bool may_lack_version() const {
    return answer_ ? answer_ == MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION : has_hung_up_;
  }

 private:
  static Session& of(void* self) { return *static_cast<Session*>(self); }

  void listen() {
    mosquitto_connect_callback_set(
        client_.get(), [](mosquitto*, void* self, int answer) { of(self).answer_ = answer; });
    mosquitto_publish_v5_callback_set(
        client_.get(), [](mosquitto*, void* self, int id, int reason, const mosquitto_property*) {
          of(self).acknowledged_[id] = reason;
        });
    // Only the log tells why TLS has failed.
    mosquitto_log_callback_set(client_.get(),
                               [](mosquitto*, void* self, int level, const char* text) {
                                 if (level == MOSQ_LOG_ERR && of(self).first_error_.empty()) {
                                   of(self).first_error_ = last_clause(text);
                                 }
                               });
  }

  // mosquitto_connect can block for minutes, and its asynchronous form too waits for the name
  // server, and then tries only one of the host's addresses. So a thread is left behind with it.
  void open_socket(const std::stop_token& stop) {
    std::promise<std::pair<int, int>> promise;
    auto outcome = promise.get_future();
    std::thread([self = shared_from_this(), promise = std::move(promise)]() mutable {
      const int code = mosquitto_connect(self->client_.get(), self->broker_.host.c_str(),
                                         self->broker_.port, kKeepAliveSeconds);
      const int error = errno;
      self.reset();
      promise.set_value({code, error});
    }).detach();
    if (broker_.receiver.uses_tls) {
      outcome.wait_for(kTlsSetUp);  // or a program that ends at once frees OpenSSL under it
    }
    repeat_until(stop, [&] { return outcome.wait_for(kStopCheck) == std::future_status::ready; });
    const auto [code, error] = outcome.get();
    if (code == MOSQ_ERR_EAI || (code == MOSQ_ERR_ERRNO && error != EPROTO)) {
      throw Lost(std::format("cannot be reached ({}).",
                             code == MOSQ_ERR_EAI ? gai_strerror(error) : g_strerror(error)));
    }
    check(code);
  }

  template <class IsDone>
  void work_until(const std::stop_token& stop, const IsDone& is_done) {
    if (!is_done()) {
      repeat_until(stop, [&] {
        work(kStopCheck);
        return is_done();
      });
    }
  }

  template <class Step>
  static void repeat_until(const std::stop_token& stop, const Step& step) {
    const auto deadline = std::chrono::steady_clock::now() + kBrokerPatience;
    while (!step()) {
      if (stop.stop_requested() || std::chrono::steady_clock::now() > deadline) {
        throw Lost(std::format("cannot be reached (no answer for {} s).", kBrokerPatience.count()));
      }
    }
  }

  // As mosquitto_loop, which fails in a process with more than 1024 descriptors.
  void work(std::chrono::milliseconds wait) {
    mosquitto* client = client_.get();
    // During TLS's handshake it wants to write all the time.
    const bool writes = answer_ && mosquitto_want_write(client);
    pollfd socket{mosquitto_socket(client), static_cast<short>(writes ? POLLIN | POLLOUT : POLLIN)};
    // Or a broker that uses Nagle's algorithm holds its last acknowledgements back for 40 ms.
    const int on = 1;
    setsockopt(socket.fd, IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
    poll(&socket, 1, static_cast<int>(wait.count()));
    check(mosquitto_loop_read(client, 1));
    check(mosquitto_loop_write(client, 1));
    check(mosquitto_loop_misc(client));
  }

  void check(int code) {
    if (code != MOSQ_ERR_SUCCESS) {
      throw Lost(describe(code));
    }
  }

  std::string describe(int code) {
    if (const int answer = answer_.value_or(0); answer != 0) {
      return has_refused_login() ? "refuses the login. Check the user and the password."
                                 : std::format("refuses the connection ({}).",
                                               last_clause(answer >= MQTT_RC_UNSPECIFIED
                                                               ? mosquitto_reason_string(answer)
                                                               : mosquitto_connack_string(answer)));
    }
    if (first_error_.find("verif") != std::string::npos) {
      return std::format("has a certificate that is not trusted ({}). {}", first_error_,
                         kCertificateRemedy);
    }
    const std::string cause = last_clause(mosquitto_strerror(code));
    if (answer_) {
      return std::format("has broken off the connection ({}).", cause);
    }
    has_hung_up_ = true;
    return std::format(
        "does not answer as a broker {} TLS would ({}). Check the scheme and the port.",
        broker_.receiver.uses_tls ? "with" : "without",
        first_error_.empty() ? cause : first_error_);
  }

  // Of a text such as "Error: host name verification failed."
  static std::string last_clause(const char* text) {
    return Regex(R"(^.*: ?|\.$)").replace(text, "");
  }

  Broker broker_;
  std::optional<int> answer_;        // to the login
  std::map<int, int> acknowledged_;  // the broker's reason, by a message's id
  std::string first_error_;
  bool has_hung_up_ = false;
  std::unique_ptr<mosquitto, Releaser<mosquitto_destroy>> client_;
};

class BrokerLink : public Link {
 public:
  explicit BrokerLink(Broker broker) : broker_(std::move(broker)) {}

  [[nodiscard]] std::string name() const override {
    return "broker " + broker_.receiver.address.shown;
  }

  Receipt deliver(std::span<const std::string> lines, const std::stop_token& stop) override {
    Receipt receipt;
    try {
      if (!session_) {
        const bool is_again = std::exchange(has_tried_, true);
        connect(stop);
        if (is_again) {
          session_->idle(kWaitForSubscribers, stop);
        }
      }
      session_->publish(lines, receipt, stop);
    } catch (const Session::Lost& lost) {
      receipt.problem = lost.what();
      if (session_->has_refused_login()) {
        receipt.least_pause = kPauseAfterRefusedLogin;
      }
      session_.reset();
    }
    return receipt;
  }

 private:
  // MQTT 5 is preferred, since under 3.1.1 a broker acknowledges even what it forbids.
  void connect(const std::stop_token& stop) {
    try {
      session_ = std::make_shared<Session>(broker_, MQTT_PROTOCOL_V5);
      session_->connect(stop);
    } catch (const Session::Lost&) {
      if (!session_->may_lack_version()) {
        throw;
      }
      session_ = std::make_shared<Session>(broker_, MQTT_PROTOCOL_V311);
      session_->connect(stop);
    }
  }

  Broker broker_;
  std::shared_ptr<Session> session_;
  bool has_tried_ = false;
};

}  // namespace

std::unique_ptr<Link> link_to_broker(Receiver receiver) {
  // It is never undone, as the application may use libmosquitto too.
  [[maybe_unused]] static const int start = mosquitto_lib_init();
  return std::make_unique<BrokerLink>(parse_broker(std::move(receiver)));
}

}  // namespace cudavision
