#pragma once

#include "engine/run/workspace.h"

namespace convoy::engine {

// Turns the steps of a schedule into work for a queue.
class Translator {
 public:
  Translator(const coll::Cluster& cluster, const OperandBases& bases)
      : cluster_(cluster), bases_(bases) {}

  void start(const Plan& plan, const Task& task);
  // Returns whether there was any.
  bool submit(const coll::Step& step, uint64_t round, gpu::Queue& queue);

 private:
  void add_operand(const coll::Operand& operand, uint64_t passed);
  void pack_sources(uint64_t& packed);

  const coll::Cluster& cluster_;
  const OperandBases& bases_;
  const Plan* plan_ = nullptr;
  const Task* task_ = nullptr;
  uint64_t lane_start_ = 0;
  gpu::Work work_;
  gpu::Work packing_;
};

}  // namespace convoy::engine
