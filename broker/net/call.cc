#include "broker/net/call.h"

#include <utility>

#include "broker/net/connection.h"

namespace kelek::broker {

Call::~Call() {
  if (connection_ != nullptr) Disconnect("the broker is shutting down");
}

const Peer& Call::peer() const { return connection_->peer(); }

EventLoop& Call::loop() const { return connection_->loop(); }

void Call::KeepFrame() { frame_ = connection_->inbox_.Pin(); }

void Call::LetNextStart() {
  frame_.reset();
  Connection::OnLoopOf(connection_,
                       [number = number_](Connection& to) { to.LetNextStart(number); });
}

void Call::OnHangUp(Task task) {
  if (connection_->peer_finished_ || connection_->closed_) return loop().Post(std::move(task));
  connection_->on_hang_up_ = std::move(task);
}

void Call::Mute(Duration time) {
  Connection::OnLoopOf(connection_, [time](Connection& to) { to.Mute(time); });
}

std::any& Call::produce_state() { return connection_->produce_state_; }

std::any& Call::login_state() { return connection_->login_state_; }

void Call::LogIn(Identity identity) {
  connection_->peer_.identity = std::move(identity);
  connection_->inbox_.NoteLogin();
}

void Call::Reply(kafka::Output reply) {
  Connection::OnLoopOf(std::move(connection_),
                       [number = number_, reply = std::move(reply)](Connection& to) mutable {
                         to.Complete(number, std::move(reply));
                       });
}

void Call::Disconnect(std::string reason) {
  Connection::OnLoopOf(std::move(connection_),
                       [number = number_, reason = std::move(reason)](Connection& to) {
                         to.Complete(number, std::unexpected(Error{reason}));
                       });
}

void Call::ReplyAndDisconnect(kafka::Output reply) {
  Connection::OnLoopOf(std::move(connection_),
                       [number = number_, reply = std::move(reply)](Connection& to) mutable {
                         to.disconnecting_ = true;
                         to.Complete(number, std::move(reply));
                       });
}

}  // namespace kelek::broker
