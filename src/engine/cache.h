/*
 * The objects that clients hold by handle. An object in use is pinned, and is never freed.
 * Every handle is random, which makes an upload's handle its secret token.
 */
#ifndef GPUGRAPH_CACHE_H
#define GPUGRAPH_CACHE_H

#include "api.h"
#include "client.h"

/* Both functions take over the object, and return a handle that the client has pinned, or 0. */
uint64_t cache_add(Client *client, DeviceObject *content);
/* `known_bytes` is the upload's final size, or 0 if that size is only a guess. */
uint64_t cache_add_upload(Client *client, DeviceObject *upload, const Label *label,
						  int64_t expected_rows, int64_t known_bytes);

/* Returns NULL if there is no such object. Each success needs a cache_unpin. */
DeviceObject *cache_pin(Client *client, uint64_t handle);
/* Likewise, for an upload that this backend opened. */
DeviceObject *cache_pin_upload(Client *client, uint64_t handle, int32_t backend);
void cache_unpin(Client *client, uint64_t handle);
/* Keeps an object until cache_unhold, unless its memory is needed. */
void cache_hold(Client *client, uint64_t handle);
void cache_unhold(Client *client, uint64_t handle);
/* Ends the client's holds too. */
void cache_unpin_all(Client *client);

/*
 * Returns 0 if this pinned upload may grow by these bytes. Otherwise older uploads leave no room
 * for its build, and the result is the time at which to ask again if no request has ended by then.
 */
int64_t cache_upload_blocked_until(uint64_t handle, int64_t bytes, int64_t limit,
								   bool memory_is_short);
/* Returns the rows that the upload now has. */
int64_t cache_count_rows(uint64_t handle, int64_t rows, int64_t bytes);

#endif
