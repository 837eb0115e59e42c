package tenants

import (
	"time"

	"github.com/spillway-reports/spillway/internal/catalog"
)

// Owner is whom a report, a schedule or a webhook belongs to.
type Owner struct {
	TenantID string
	// UserID is a key's id, or a token's sub.
	UserID string
	// Scope is empty for a key, which sees all that is its tenant's. For a token it stands for the
	// subject and the Restrictions together, and the token sees only what was made with the same.
	Scope        string
	Restrictions catalog.Restrictions
}

// Caller is whoever presented a valid key or token. It must not be changed.
type Caller struct {
	Owner
	// Timezone is a token's default for requests, or empty.
	Timezone  string
	Plan      Plan
	Suspended bool
	// Throttle is the operator's delay on each of the tenant's calls.
	Throttle time.Duration
}
