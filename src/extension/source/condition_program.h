/* Turning a device condition and one call's outer values into the program that the engine runs. */
#ifndef GPUGRAPH_CONDITION_PROGRAM_H
#define GPUGRAPH_CONDITION_PROGRAM_H

#include "lib/stringinfo.h"
#include "nodes/params.h"

/*
 * Appends the words that src/conditions.h describes. Each attribute must be a Var whose number is
 * its first attribute column, counting from 1. Returns why the device could not test these values
 * exactly, or NULL.
 */
extern const char *write_condition_program(Node *condition, ParamListInfo values,
										   StringInfo program);

#endif
