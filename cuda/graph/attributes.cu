// Sorting edges by their attributes, from the least significant on. See attributes.h.
#include "graph/attributes.h"

#include <algorithm>

namespace gpugraph {
namespace {

void sort_by_attribute(Order &order, const Array<Offset> &edges, const Attribute &attribute,
                       int place) {
  if (attribute.size() == 0) return;
  sort_order_by(order, 64, [=] DEVICE(uint32_t i) {
    return attribute.is_null(edges[i]) ? 0 : detail::sortable_word(place, attribute[edges[i]]);
  });
  if (!attribute.nulls.empty())
    sort_order_by(order, 1, [=] DEVICE(uint32_t i) { return uint64_t{attribute.nulls[edges[i]]}; });
}

// Only zeros and NaNs can tie while their bits differ. Giving the rest one number spares the CPU's
// sort its moves.
void sort_by_bits(Order &order, const Array<Offset> &edges, const AttributeView &weights) {
  if (weights.words == nullptr) return;
  sort_order_by(order, 64, [=] DEVICE(uint32_t i) {
    const uint64_t bits = detail::bits_or_zero(weights, edges[i]);
    const auto weight = bit_cast<double>(bits);
    return weight < 0 || weight > 0 ? 0 : bits;
  });
}

bool has_flag(const Array<uint8_t> &flags, uint8_t value) {
  return find_first(flags.size(), [=] DEVICE(int64_t i) { return flags[i] == value; }) >= 0;
}

}  // namespace

Attributes::Attributes(const Nullable<double> &weights, const Attribute &ids,
                       const Attribute &times, const std::vector<Attribute> &extras)
    : columns{ids, {weights.values.as<int64_t>(), weights.nulls}, times} {
  columns.insert(columns.end(), extras.begin(), extras.end());
}

int Attributes::present() const {
  return static_cast<int>(std::count_if(columns.begin(), columns.end(),
                                        [](const Attribute &each) { return each.size() > 0; }));
}

AttributeViews views_of(const Attributes &attributes) {
  AttributeViews views{};
  if (attributes.columns.size() > Attributes::most)
    throw Error(sqlstate::internal, "an edge has more than %d attributes", Attributes::most);
  for (const Attribute &each : attributes.columns) views.columns[views.count++] = view_of(each);
  return views;
}

Order order_by_attributes(const Attributes &attributes, const Array<Offset> &edges) {
  Order order = identity_order(edges.size());
  if (edges.size() < 2) return order;
  for (int place = static_cast<int>(attributes.columns.size()) - 1; place >= 0; place--) {
    if (place == Attributes::weight) sort_by_bits(order, edges, view_of(attributes.columns[place]));
    sort_by_attribute(order, edges, attributes.columns[place], place);
  }
  return order;
}

void drop_needless_nulls(Attributes &attributes) {
  for (size_t place = 0; place < attributes.columns.size(); place++) {
    Attribute &attribute = attributes.columns[place];
    if (!has_flag(attribute.nulls, 1)) {
      attribute.nulls = {};
    } else if (place != Attributes::weight && place != Attributes::time &&
               !has_flag(attribute.nulls, 0)) {
      attribute = {};
    }
  }
}

}  // namespace gpugraph
