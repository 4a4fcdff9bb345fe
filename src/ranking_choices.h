/* The values of the arguments of nearest and roll_up, in the manner of choices.h. */
#ifndef GPUGRAPH_RANKING_CHOICES_H
#define GPUGRAPH_RANKING_CHOICES_H

#define LIKENESS_CHOICES dot, cosine
#define ALONG_CHOICES product, sum
#define ACROSS_CHOICES sum, max, min

#endif
