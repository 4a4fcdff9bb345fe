// The plan of a join: in which order it binds its variables, and what it never needs to list.
//
// A Task finds the matches of some variables that belong together, for each row of the bound
// variables on which they depend. It binds one node, with the edge that leads there. What is left
// then falls into smaller tasks that are independent, so their totals multiply. In
//
//     MATCH (a)-[:knows]->(b)-[:knows]->(c)-[:knows]->(a), (c)-[:likes]->() RETURN count(*)
//
// the first task scans a, and the second follows an edge to b. The third binds c, which two edges
// lead to. It has a Route for each, and every row takes the route with the shorter list. So the two
// lists are intersected in time that follows the shorter (Ngo, Ré and Rudra's Generic Join). Two
// tasks are left. One counts the other edge, by binary search, and one counts the likes of c.
#pragma once

#include <map>

#include "operators/patterns/join_shape.h"
#include "operators/patterns/program.h"

namespace gpugraph::patterns {

// Some ids, ascending. They may repeat, and may begin with no_node.
struct Domain {
  const Node *ids = nullptr;  // null for all the ids below `count`
  int64_t count = 0;
  Renumbering to_place = {};  // from an id to where it is, unless the ids are a list of keys
};

// The edges of one element that a bound node has: all, those in a window, or those to another.
struct Reach {
  int32_t first_way = 0, way_count = 0;
  int from = NO_ELEMENT, to = NO_ELEMENT;
  Window window = {};
};

struct Task;

struct Branch {
  const Task *task;
  PartKind kind;  // PART_MATCH unless the task is the whole of a later part
};

struct Route {
  int edge = NO_ELEMENT;  // NO_ELEMENT for a scan of `domain`
  int node = NO_ELEMENT;  // NO_ELEMENT if both ends of the edge are bound already
  Reach reach = {};
  Domain domain = {};
  int32_t first_test = Test::passes;
  int32_t first_test_in_window = Test::passes;  // for an edge that sorted lists have given
  // Edges that a later task binds between nodes that are known by now. There must be at least one.
  std::vector<Reach> closing = {};
  std::vector<Branch> branches = {};
};

struct Task {
  ElementSet variables, context;
  std::vector<Route> routes;
  double cost_per_row;
  // Whether its total is just the number of edges of its route, less any that lead to `unlike`.
  bool is_edge_count = false;
  int unlike = NO_ELEMENT;
  // If the context is one node, the task can be done once for each of these ids, and looked up.
  std::optional<Domain> domain = {};
};

struct JoinPlan {
  std::map<ElementSet, Task> tasks;  // by their variables
  const Task *root;
};

// Whether some node must have one of a few keys. Measuring whole labels would then cost more than
// the call.
bool is_local(const Program &program, const JoinShape &shape);

// `kept` are the variables whose values the result needs, and `measured` those that it summarizes.
// Adds ways and tests to the program. May wait for the device.
JoinPlan plan_join(Program &program, const JoinShape &shape, ElementSet kept, ElementSet measured);

}  // namespace gpugraph::patterns
