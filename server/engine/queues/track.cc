#include "server/engine/queues/track.h"

namespace taskloop::server {

Lane& Record::lane() const { return *track->lane; }
Group& Record::group() const { return *track->group; }
RecordOwner& Record::owner() const { return *lane().owner; }

}  // namespace taskloop::server
