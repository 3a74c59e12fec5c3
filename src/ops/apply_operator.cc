// What `apply` does for an op with several results.

#include "ir/operator.h"
#include "ops/apply.h"
#include "ops/record.h"
#include "ops/tracer.h"
#include "plait/ops/gradients.h"

namespace plait {
namespace {

class OperatorNode final : public RecordNode {
 public:
  OperatorNode(std::shared_ptr<const Operator> op, const Arrays& inputs, const Arrays& results)
      : op_(std::move(op)), inputs_(inputs.size()), results_(results.size()) {
    for (std::size_t i = 0; i < op_->saved_inputs; ++i) inputs_[i] = Saved(inputs[i]);
    for (std::size_t i = results.size() - op_->saved_results; i < results.size(); ++i)
      results_[i] = Saved(results[i]);
  }

  Derivatives derive(Direction direction, const RecordRef& self, const Lane& lane,
                     const Derivatives& given) override {
    Arrays inputs;
    Arrays results;
    for (const Saved& input : inputs_) inputs.push_back(input.get(op_->name));
    for (const Saved& result : results_)
      results.push_back(
          result.get_output(op_->name, self, static_cast<std::uint32_t>(results.size())));
    Arrays seeds(given.begin(), given.end());
    seeds.resize((direction == Direction::forward ? inputs : results).size());
    const Arrays found =
        op_->derive({direction, inputs, results, seeds, lane.tracked_inputs(), lane.id.origin()});
    return {found.begin(), found.end()};
  }

 private:
  void drop_saved_values() override {
    inputs_.clear();
    results_.clear();
    op_.reset();
  }

  std::shared_ptr<const Operator> op_;
  std::vector<Saved> inputs_;
  std::vector<Saved> results_;
};

}  // namespace

Arrays apply_operator(const std::shared_ptr<const Operator>& op, Arrays inputs) {
  Inputs operands;
  for (Array& input : inputs) operands.push_back(&(input = resolved(input)));

  Arrays results;
  if (Tracer* tracer = Tracer::current()) {
    const Array call = tracer->add(primitive::Call{op}, operands, {});
    for (const ArrayType& type : op->result_types)
      results.push_back(tracer->add(primitive::Result{results.size()}, {&call}, type));
  } else {
    const auto scope = no_grad();
    for (const Array& value : op->evaluate(inputs)) {
      const ArrayType& type = op->result_types[results.size()];
      results.push_back(apply(primitive::Copy{type.dtype, type.layout.memory_order()}, value));
    }
  }

  if (const auto ids = recording_ids(operands); !ids.empty()) {
    const RecordRef node(new OperatorNode(op, inputs, results));
    for (const BackpropId& id : ids) {
      node->add_lane(id, operands);
      for (std::uint32_t i = 0; i < results.size(); ++i) {
        if (is_kind(results[i].dtype(), Kind::inexact)) set_link(results[i], {id, {node, i}});
      }
    }
  }
  return results;
}

}  // namespace plait
