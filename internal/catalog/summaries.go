package catalog

// Function is what an aggregate computes.
type Function string

// The functions. All but a Count with no column pass over NULLs.
const (
	Count         Function = "count"
	CountDistinct Function = "count_distinct"
	Sum           Function = "sum"
	Avg           Function = "avg"
	Min           Function = "min"
	Max           Function = "max"
)

// Functions lists every Function.
var Functions = []Function{Count, CountDistinct, Sum, Avg, Min, Max}

// AveragePlaces is how many more places an exact average has than its column.
const AveragePlaces = 4

// Functions lists the aggregates that apply to the type.
func (t Type) Functions() []Function {
	switch {
	case t.IsNumber():
		return Functions
	case t.IsTime():
		return []Function{Count, CountDistinct, Min, Max}
	case t.IsComparable():
		return []Function{Count, CountDistinct}
	default:
		return []Function{Count}
	}
}

// IsComparable reports whether rows can be grouped and sorted by the type.
func (t Type) IsComparable() bool { return t != JSON }

// Result is the type of the function's value for a column of type t.
func (f Function) Result(t Type) Type {
	switch {
	case f == Count || f == CountDistinct:
		return Integer
	case t == Integer && (f == Sum || f == Avg): // a sum can pass the largest integer
		return Decimal
	default:
		return t
	}
}

// Bucket is a span of the calendar that times are grouped by.
type Bucket string

// The buckets. A week starts on Monday.
const (
	Hour  Bucket = "hour"
	Day   Bucket = "day"
	Week  Bucket = "week"
	Month Bucket = "month"
)

// Buckets lists those that apply to the type.
func (t Type) Buckets() []Bucket {
	switch {
	case t == Date:
		return []Bucket{Day, Week, Month}
	case t.IsTime():
		return []Bucket{Hour, Day, Week, Month}
	default:
		return nil
	}
}

// Result is the type of the bucket's start for a column of type t.
func (b Bucket) Result(t Type) Type {
	if b == Hour {
		return t
	}
	return Date
}
