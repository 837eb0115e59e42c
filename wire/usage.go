package wire

import "time"

// Usage is a tenant's quotas, each under the name that it has in a plan.
type Usage struct {
	Plan                string `json:"plan"`
	Concurrency         int    `json:"concurrency" doc:"How many of its reports run at once."`
	ReportsPerDay       Quota  `json:"reports_per_day"`
	BytesPerDay         Quota  `json:"bytes_per_day"`
	ComputePerDay       Quota  `json:"compute_per_day"`
	StoredBytes         Quota  `json:"stored_bytes"`
	DownloadBytesPerDay Quota  `json:"download_bytes_per_day"`
}

// Quota is how much of something is allowed, and how much is used.
type Quota struct {
	Unit     string     `json:"unit" enum:"reports,bytes,seconds"`
	Limit    float64    `json:"limit"`
	Used     float64    `json:"used"`
	ResetsAt *time.Time `json:"resets_at" doc:"Null for stored_bytes, which falls as files expire or are deleted."`
}
