#include "broker/broker.h"

#include <glog/logging.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <limits>

#include "base/file.h"
#include "base/text.h"
#include "broker/api/admin/apis.h"
#include "broker/api/apis.h"
#include "broker/api/fetch_sessions.h"
#include "broker/api/group/apis.h"
#include "broker/api/registry.h"
#include "broker/api/rules/rules.h"
#include "broker/api/storage/apis.h"
#include "broker/api/txn/apis.h"
#include "broker/auth/logins.h"
#include "broker/auth/peer_login.h"
#include "broker/cluster/controller_link.h"
#include "broker/cluster/producer_ids.h"
#include "broker/group/groups.h"
#include "broker/metrics/monitor.h"
#include "broker/migration/copier.h"
#include "broker/net/server.h"
#include "broker/replication/purger.h"
#include "broker/replication/replication.h"
#include "broker/store/upkeep.h"
#include "broker/tier/remote_reader.h"
#include "broker/tier/tiering.h"
#include "broker/txn/transactions.h"
#include "proto/brokers.pb.h"

namespace kelek::broker {
namespace {

constexpr Seconds kLeavePatience(2);
constexpr Seconds kProducerIdPatience(3);

int UsableCores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

std::string InterBrokerListener(const Options& options) {
  const auto named = options.configs.find("inter.broker.listener.name");
  return named != options.configs.end() ? ToUpper(named->second) : "PLAINTEXT";
}

// Connections may take half of the descriptors, and segment files have a quarter and what is left
// of that half. The last quarter is for replies that are still being sent from evicted files, and
// for the rest of the process.
size_t MaxOpenFiles(int64_t descriptors, int64_t connections) {
  return descriptors / 4 + std::max<int64_t>(0, descriptors / 2 - connections);
}

Server::Options ServerOptionsOf(const Options& options, int64_t descriptors, const Quotas& quotas,
                                LogStore& store) {
  return {.threads = options.network_threads > 0 ? options.network_threads : UsableCores(),
          .sockets = {options.socket_listen_backlog_size, options.socket_send_buffer_bytes,
                      options.socket_receive_buffer_bytes},
          .max_request_bytes = options.socket_request_max_bytes,
          .max_queued_request_bytes = options.queued_max_request_bytes,
          .max_connections = std::min(options.max_connections, descriptors / 2),
          .max_connections_per_ip = options.max_connections_per_ip,
          .inter_broker_listener = InterBrokerListener(options),
          .max_idle = options.connections_max_idle,
          .max_connection_rate = options.max_connection_creation_rate,
          .connection_rate_of = std::bind_front(&Quotas::ConnectionLimitOf, &quotas),
          .on_connections = [&store, descriptors](int64_t connections) {
            store.SetMaxOpenFiles(MaxOpenFiles(descriptors, connections));
          }};
}

// The cluster that the directories and the options agree on. Empty if none of them names one.
Result<std::string> ExpectedClusterId(const Options& options, const LogStore& store) {
  std::string expected = options.cluster_id;
  for (const DataDirectory& directory : store.directories()) {
    if (directory.cluster_id().empty()) continue;
    if (!expected.empty() && directory.cluster_id() != expected) {
      return Fail("the directory {} has the cluster id {}, and this node expects {}",
                  directory.path(), Quoted(directory.cluster_id()), Quoted(expected));
    }
    expected = directory.cluster_id();
  }
  return expected;
}

metadata::Broker RegistrationOf(const Options& options, const LogStore& store) {
  metadata::Broker broker = {.id = options.node_id,
                             .incarnation_id = Uuid::Random().ToString(),
                             .rack = options.rack,
                             .metadata_versions = options.metadata_versions,
                             .clean_shutdown = store.was_clean(),
                             .follows_leaders = true};
  if (const auto set = options.configs.find("min.insync.replicas"); set != options.configs.end()) {
    broker.min_insync_replicas = ParseNumber<int32_t>(set->second).value_or(0);
  }
  for (const ListenerOptions& listener : options.listeners) {
    broker.listeners.push_back({listener.name, listener.advertised});
  }
  for (const Uuid id : store.directory_ids()) broker.directory_ids.push_back(id.ToString());
  return broker;
}

}  // namespace

class Broker::Impl {
 public:
  Impl(Options options, std::unique_ptr<LogStore> store, std::unique_ptr<ObjectStore> object_store,
       int64_t descriptors, PeerSecurity to_brokers)
      : options_(std::move(options)),
        store_(std::move(store)),
        object_store_(std::move(object_store)),
        replicas_(options_.node_id, options_.configs, *store_),
        server_(ServerOptionsOf(options_, descriptors, quotas_, *store_),
                [this](std::string_view frame, Call call) {
                  if (logins_.Admit(frame, call)) registry_.Dispatch(frame, std::move(call));
                }),
        pool_("io", std::max(1, options_.io_threads), std::numeric_limits<size_t>::max()),
        quorum_(endpoint_, options_.controllers),
        producer_ids_(
            [this](ProducerIds::BlockCallback done) { AllocateProducerIds(std::move(done)); }),
        fetch_sessions_(replicas_),
        replication_(replicas_, *store_, quorum_, [this] { return link_->broker_epoch(); }) {
    replicas_.Use({.attend = std::bind_front(&IsrKeeper::Attend, &replication_.keeper()),
                   .propose = std::bind_front(&IsrKeeper::Propose, &replication_.keeper()),
                   .give_up = std::bind_front(&Reporter::GiveUp, &replication_.reporter()),
                   .invite = std::bind_front(&FetchSessions::Invite, &fetch_sessions_),
                   .has_lease = [this] { return link_->has_lease(); },
                   .skip_tiered = std::bind_front(&Tiering::SkipTiered, &tiering_),
                   .peer_security = std::move(to_brokers)});
    transactions_.marker_writer().WriteOffsetMarkersThrough(groups_.runtime());
    AddApis();
  }

  ~Impl() {
    if (const Result<> stopped = Stop(); !stopped) LOG(ERROR) << stopped.error().message;
  }

  Result<> Bind() {
    KELEK_ASSIGN(std::string cluster_id, ExpectedClusterId(options_, *store_));
    KELEK_ASSIGN(rpc::ClientSecurity to_controllers, GrpcSecurityOf(options_.to_controllers));
    KELEK_TRY(endpoint_.Secure(std::move(to_controllers)));
    for (auto& [name, bind, advertised, security] : options_.listeners) {
      KELEK_ASSIGN(const auto tls, TlsOf(security));
      if (security.sasl) KELEK_TRY(logins_.Guard(name, *security.sasl));
      KELEK_ASSIGN(bind.port, server_.Bind(name, bind,
                                           {.tls = tls, .needs_login = security.sasl.has_value()}));
      if (advertised.port == 0) advertised.port = bind.port;
    }
    link_ = std::make_unique<ControllerLink>(
        endpoint_, quorum_,
        ControllerLink::Options{RegistrationOf(options_, *store_), std::move(cluster_id),
                                options_.heartbeat_interval, store_->clean_epoch(),
                                std::bind_front(&Monitor::Report, &monitor_)},
        std::bind_front(&Impl::OnImage, this));
    return {};
  }

  void Start(std::function<void()> on_ready) {
    on_ready_ = std::move(on_ready);
    link_->Start();
  }

  Result<> Stop() {
    if (std::exchange(stopped_, true) || link_ == nullptr) return {};
    if (link_->Leave(kLeavePatience)) replicas_.AwaitHandover(options_.handover_patience);
    link_->Stop();
    ready_ = false;
    monitor_.Stop();
    // These answer what still waits, so they stop before the connections close.
    replicas_.StopLeading();
    copier_.Stop();
    transactions_.Stop();
    groups_.Stop();
    purger_.Stop();
    replication_.Stop();
    tiering_.Stop();
    remote_reader_.Stop();
    server_.Stop();
    endpoint_.Stop();
    pool_.Stop();
    return store_->Close(link_->broker_epoch());
  }

  const Options& options() const { return options_; }
  bool ready() const { return ready_; }
  bool is_unfenced() const { return ready_ && !fenced_; }
  const Replicas& replicas() const { return replicas_; }
  Groups& groups() { return groups_; }

  std::optional<metadata::Image> image() const {
    return ready_ ? std::optional(replicas_.view()->image()) : std::nullopt;
  }

  void AddMetrics(MetricSheet& sheet) {
    sheet.Gauge("kelek_broker_ready", is_unfenced(), "1 while the broker is unfenced and serves.");
    sheet.Gauge("kelek_broker_has_lease", link_->has_lease(),
                "1 while a controller hears from it.");
    if (!ready_) return;
    sheet.Gauge("kelek_connections", server_.connections(), "Open Kafka connections.");
    monitor_.AddTo(sheet);
    tiering_.AddTo(sheet, remote_reader_.counters());
  }

 private:
  void AddApis() {
    AddAccessRules(registry_);
    AddMeters(registry_);
    logins_.AddApis(registry_);
    AddProduce(registry_, replicas_, transactions_, pool_);
    AddFetch(registry_, replicas_, remote_reader_, fetch_sessions_, pool_,
             options_.fetch_max_bytes);
    AddListOffsets(registry_, replicas_, remote_reader_, pool_);
    AddOffsetForLeaderEpoch(registry_, replicas_, pool_);
    AddStorageApis(registry_, replicas_, *store_, pool_);
    AddTransactionApis(registry_, transactions_, replicas_, producer_ids_, pool_, quorum_);
    AddGroupApis(registry_, groups_, transactions_);
    AddAdminApis(registry_, {.view = [this] { return replicas_.view(); },
                             .pool = pool_,
                             .quorum = quorum_,
                             .metadata_versions = options_.metadata_versions,
                             .has_authorizer = options_.access.enabled,
                             .token_secret = options_.token_secret});
  }

  Result<> OnImage(const metadata::Image& image, const std::string& history_id, bool fenced) {
    quotas_.Follow(image);
    if (image.is_passive()) producer_ids_.Discard();
    store_->Configure(
        UpkeepOf(metadata::LayersOf(image, nullptr, options_.node_id, options_.configs)));
    KELEK_TRY(replicas_.Follow(image, history_id, fenced));
    // Listening comes before the controller names this broker to clients, and answering after: a
    // list of brokers that lacks it could leave a client with none.
    if (!std::exchange(listening_, true)) {
      KELEK_TRY(server_.Listen());
      producer_ids_.Restock();
    }
    fenced_ = fenced;
    if (!fenced && !ready_.exchange(true)) {
      monitor_.Start();
      server_.Accept();
      if (on_ready_) on_ready_();
    }
    return {};
  }

  void AllocateProducerIds(ProducerIds::BlockCallback done) {
    v1::AllocateProducerIdsRequest request;
    request.set_broker_id(options_.node_id);
    request.set_broker_epoch(link_->broker_epoch());
    quorum_.Call<v1::AllocateProducerIdsResponse>(
        std::move(request), {.deadline = Now() + kProducerIdPatience},
        [done = std::move(done)](
            const kafka::OrRefusal<v1::AllocateProducerIdsResponse>& block) mutable {
          if (!block) return done(std::unexpected(block.error()));
          done(ProducerIds::Block{block->first_producer_id(), block->count()});
        });
  }

  Options options_;
  const std::unique_ptr<LogStore> store_;
  const std::unique_ptr<ObjectStore> object_store_;  // Null if tiered storage is off.
  Replicas replicas_;
  Quotas quotas_;
  Registry registry_{options_.access, [this] { return replicas_.view(); }, quotas_};
  Logins logins_{[this] { return replicas_.view(); }};
  Server server_;
  WorkerPool pool_;
  rpc::Endpoint endpoint_;
  QuorumClient quorum_;
  ProducerIds producer_ids_;
  RemoteReader remote_reader_{object_store_.get(), options_.tier_reads};
  FetchSessions fetch_sessions_;
  Replication replication_;
  Copier copier_{replicas_, quorum_, [this] { return link_->broker_epoch(); }};
  Purger purger_{replicas_, *store_, quorum_, options_.undelete_min_free_percent};
  Tiering tiering_{replicas_, object_store_.get(), quorum_,
                   [this] { return link_->broker_epoch(); }, options_.tier_sweep_interval};
  Transactions transactions_{replicas_, producer_ids_, pool_};
  Groups groups_{replicas_};
  Monitor monitor_{replicas_, *store_, registry_.traffic()};
  std::unique_ptr<ControllerLink> link_;

  std::function<void()> on_ready_;
  bool listening_ = false;
  std::atomic<bool> ready_ = false;
  std::atomic<bool> fenced_ = true;
  bool stopped_ = false;
};

Result<std::unique_ptr<Broker>> Broker::Open(Options options) {
  if (options.controllers.empty()) return Fail("a broker needs the address of a controller");
  KELEK_ASSIGN(PeerSecurity to_brokers, PeerSecurityOf(options.to_brokers));
  std::unique_ptr<ObjectStore> object_store;
  if (!options.tier_store.url.empty()) {
    KELEK_ASSIGN(object_store, OpenObjectStore(options.tier_store));
  }
  const int64_t descriptors = ClaimDescriptors();
  KELEK_ASSIGN(auto store, LogStore::Open({.node_id = options.node_id,
                                           .directories = options.log_dirs,
                                           .max_open_files = MaxOpenFiles(descriptors, 0),
                                           .producer_expiry = options.producer_id_expiration}));
  auto impl = std::make_unique<Impl>(std::move(options), std::move(store), std::move(object_store),
                                     descriptors, std::move(to_brokers));
  KELEK_TRY(impl->Bind());
  return std::unique_ptr<Broker>(new Broker(std::move(impl)));
}

Broker::Broker(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

Broker::~Broker() = default;

const std::vector<ListenerOptions>& Broker::listeners() const { return impl_->options().listeners; }

void Broker::Start(std::function<void()> on_ready) { impl_->Start(std::move(on_ready)); }

bool Broker::ready() const { return impl_->ready(); }

bool Broker::is_unfenced() const { return impl_->is_unfenced(); }

std::optional<metadata::Image> Broker::image() const { return impl_->image(); }

std::optional<HostPort> Broker::PeerAddress(metadata::BrokerId id) const {
  const std::shared_ptr<const ClusterView> view = impl_->replicas().view();
  const HostPort* address = view != nullptr ? view->PeerAddress(id) : nullptr;
  return address != nullptr ? std::optional(*address) : std::nullopt;
}

const PeerSecurity& Broker::peer_security() const { return impl_->replicas().peer_security(); }

void Broker::AddMetrics(MetricSheet& sheet) { impl_->AddMetrics(sheet); }

std::vector<GroupLag> Broker::GroupLags() { return impl_->groups().Lags(); }

Result<> Broker::Stop() { return impl_->Stop(); }

}  // namespace kelek::broker
