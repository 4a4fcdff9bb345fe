/*
 * The values that an argument such as `direction` may take. Each list is written once: the
 * extension checks an argument against its names, and the engine makes an enum of it.
 */
#ifndef GPUGRAPH_CHOICES_H
#define GPUGRAPH_CHOICES_H

#define DIRECTION_CHOICES out, in, both
#define REDUCE_CHOICES sum, mean, min, max, gcn
#define DTYPE_CHOICES float32, float16, bfloat16
#define METRIC_CHOICES common, jaccard, adamic_adar
#define STRATEGY_CHOICES uniform, last
#define LIKENESS_CHOICES dot, cosine
#define ALONG_CHOICES product, sum
#define ACROSS_CHOICES sum, max, min

/* A list as one string, such as "out, in, both". */
#define CHOICE_NAMES(...) CHOICE_NAMES_EXPANDED(__VA_ARGS__)
#define CHOICE_NAMES_EXPANDED(...) #__VA_ARGS__

#endif
