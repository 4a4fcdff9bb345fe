/*
 * A value's image is its bytes in memory, in base 64. Unlike the value's text or binary form, the
 * image depends on no setting and needs no function of the type, so a resident copy can hold it.
 * Two values with one image are identical, but equal values may have different images.
 */
#ifndef GPUGRAPH_IMAGES_H
#define GPUGRAPH_IMAGES_H

#include "nodes/primnodes.h"

typedef struct TypeLayout
{
	int16 length;
	bool by_value;
	char alignment;
} TypeLayout;

/* An expression of type text, which is NULL where the value is. */
extern Expr *image_of(Expr *value);

/* The image is trusted, as a stored value is. It must be that of a value with this layout. */
extern Datum value_of_image(const text *image, TypeLayout layout);

#endif
