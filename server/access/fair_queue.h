// A queue in which tenants take turns, however much each has waiting.
#pragma once

#include <deque>
#include <map>
#include <utility>

namespace telesym {

class Account;

// Each account's items leave in the order they came. Null is an account too. Not thread-safe.
template <typename T>
class FairQueue {
 public:
  bool empty() const { return turns_.empty(); }

  void Push(Account* account, T item) {
    std::deque<T>& items = items_[account];
    if (items.empty()) turns_.push_back(account);
    items.push_back(std::move(item));
  }

  // The queue must not be empty.
  std::pair<Account*, T> Pop() {
    Account* account = turns_.front();
    turns_.pop_front();
    std::deque<T>& items = items_[account];
    T item = std::move(items.front());
    items.pop_front();
    if (!items.empty()) turns_.push_back(account);
    return {account, std::move(item)};
  }

  void Remove(Account* account, const T& item) {
    std::deque<T>& items = items_[account];
    std::erase(items, item);
    if (items.empty()) std::erase(turns_, account);
  }

 private:
  std::map<Account*, std::deque<T>> items_;
  std::deque<Account*> turns_;  // Those with items.
};

}  // namespace telesym
