// A whole mini-batch in one call: its seeds, their sample, and its tensors, either as the pieces of
// a safetensors file or in a buffer that the client has borrowed.
#include "operators/training/batch.h"
#include "runtime/lending.h"
#include "tables/loan.h"

namespace gpugraph {
namespace {

// PostgreSQL copies a value several times on its way out, and this much stays in a core's cache.
constexpr int64_t piece_bytes = int64_t{256} << 10;

Batch sample_batch(const Arguments &arguments) {
  Batch batch{BatchTypes(arguments), {}, {}, {}};
  const BatchTypes &types = batch.types;
  SampleRules &rules = batch.rules;
  rules.disjoint = arguments.flag("disjoint");
  rules.replace = arguments.flag("replace");
  rules.induced = arguments.flag("induced");
  rules.spans.includes_until = arguments.flag("inclusive");
  rules.strategy = arguments.choice<Strategy>("strategy");
  rules.seed = arguments.seed();

  std::unique_ptr<Labels> labels;
  if (arguments.is_null("targets")) {
    batch.seeds = node_seeds(types, arguments);
  } else {
    const EdgeType &edge = types.link_type(arguments);
    // The negatives get the random streams of one more edge type.
    batch.seeds = link_seeds(types, arguments, rules.seed ^ mix(types.edges.size()));
    labels =
        std::make_unique<Labels>(Labels{edge.src, edge.dst, key_list(arguments.column("nodes")),
                                        key_list(arguments.column("targets"))});
  }
  rules.seeds = batch.seeds.by_type;
  rules.spans.until = gather(batch.seeds.input_ticks, batch.seeds.tree_inputs);
  for (const EdgeType &edge : types.edges)
    rules.edges.push_back(edge_rule(types, edge, batch.seeds, labels.get(), rules.induced));
  batch.sample = sample_typed(rules);
  return batch;
}

// A loan's header and handle. They go from the host straight into the reply, since a kernel that
// copied them would have to wait for another turn on a GPU that a trainer is using. So the columns
// only give their sizes.
struct LoanReceipt : Table {
  std::vector<std::string> texts;

  explicit LoanReceipt(std::vector<std::string> given) : Table({}), texts(std::move(given)) {
    for (const std::string &text : texts)
      columns.emplace_back(Array<uint8_t>(static_cast<int64_t>(text.size())));
  }

  int64_t copy_chunk(int64_t first, int64_t capacity, char *buffer,
                     const Placement *placements) const override {
    for (size_t i = 0; i < texts.size(); i++)
      if (first < columns[i].rows() && column_has_values(&columns[i].info))
        texts[i].copy(buffer + placements[i].values, capacity, first);
    return capacity;
  }
};

}  // namespace

OPERATOR(mini_batch)(const Arguments &arguments) {
  const Batch batch = sample_batch(arguments);
  const TensorFile file = batch_tensors(batch, arguments);
  std::string start = file.header();
  const uint64_t header_bytes = start.size();
  start.insert(0, reinterpret_cast<const char *>(&header_bytes), sizeof header_bytes);

  const auto start_bytes = static_cast<int64_t>(start.size());
  const int64_t size = start_bytes + file.data_bytes();
  const int64_t piece = lesser(size, piece_bytes), pieces = divide_up(size, piece);
  const Array<uint8_t> bytes(pieces * piece);
  file.write_data(bytes.data() + start_bytes);
  bytes.slice(0, start_bytes).copy_from(reinterpret_cast<const uint8_t *>(start.data()));
  bytes.slice(size, bytes.size() - size).set_bytes(0);
  const Array<Node> lengths = tabulate<Node>(
      pieces, [=] DEVICE(int64_t i) { return static_cast<Node>(lesser(piece, size - i * piece)); });
  backend::synchronize();  // before `start` goes
  return table_of(
      {Column(bytes, pieces, {1, {static_cast<int32_t>(piece), 0}}).with_lengths_in(1), lengths});
}

OPERATOR(open_loan)(const Arguments & /*arguments*/) { return std::make_unique<Loan>(); }

OPERATOR(lend_mini_batch)(const Arguments &arguments) {
  const auto &loan = arguments.object<Loan>("loan");
  const Batch batch = sample_batch(arguments);
  TensorFile file = batch_tensors(batch, arguments);
  uint8_t *buffer = loan.with_room_for(file.data_bytes());
  file.note("gpu", backend::device_uuid());
  file.note("buffer_bytes", std::to_string(loan.buffer_bytes()));
  const std::vector<uint8_t> &handle = loan.handle();
  Result result = std::make_unique<LoanReceipt>(
      std::vector<std::string>{file.header(), {handle.begin(), handle.end()}});
  file.write_data(buffer);
  loan.hand_over();
  return result;
}

}  // namespace gpugraph
