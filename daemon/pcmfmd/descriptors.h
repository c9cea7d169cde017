// The daemon's share of open files, and the part of it that clients may take.
#pragma once

// Raises the soft limit to the hard one. The accept4 in the same file turns away the clients that
// would use even that up.
void descriptors_allow_all(void);
