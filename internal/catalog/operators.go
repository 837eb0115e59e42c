package catalog

import "slices"

// Op is a filter's operator.
type Op string

// The operators. The negative ones keep rows whose value is NULL.
const (
	Eq          Op = "eq"
	Neq         Op = "neq"
	In          Op = "in"
	NotIn       Op = "not_in"
	Lt          Op = "lt"
	Lte         Op = "lte"
	Gt          Op = "gt"
	Gte         Op = "gte"
	Contains    Op = "contains"
	NotContains Op = "not_contains"
	StartsWith  Op = "starts_with"
	IsNull      Op = "is_null"
	NotNull     Op = "not_null"
	Matches     Op = "matches"
)

// Operand is the kind of value that an operator takes.
type Operand int

// The kinds of operand.
const (
	NoValue Operand = iota
	OneValue
	ValueList
	Substring
	Pattern
)

type operator struct {
	op      Op
	operand Operand
	types   []Type
}

var (
	// Text is not ordered, because its order depends on the database's collation.
	orderedTypes   = []Type{Integer, Decimal, Float, Date, Timestamp, Timestamptz}
	equatableTypes = append([]Type{Text, Boolean, UUID}, orderedTypes...)
	textOnly       = []Type{Text}

	operators = []operator{
		{Eq, OneValue, equatableTypes},
		{Neq, OneValue, equatableTypes},
		{In, ValueList, equatableTypes},
		{NotIn, ValueList, equatableTypes},
		{Lt, OneValue, orderedTypes},
		{Lte, OneValue, orderedTypes},
		{Gt, OneValue, orderedTypes},
		{Gte, OneValue, orderedTypes},
		{Contains, Substring, textOnly},
		{NotContains, Substring, textOnly},
		{StartsWith, Substring, textOnly},
		{IsNull, NoValue, Types},
		{NotNull, NoValue, Types},
		{Matches, Pattern, textOnly},
	}
)

// Operand panics for an Op that is not one of the constants.
func (op Op) Operand() Operand {
	return operators[slices.IndexFunc(operators, func(o operator) bool { return o.op == op })].operand
}

// Operators lists what a filter on the column may use.
func (c *Column) Operators() []Op {
	var allowed []Op
	for _, o := range operators {
		if c.Filterable && slices.Contains(o.types, c.Type) && (o.operand != Pattern || c.Regex) {
			allowed = append(allowed, o.op)
		}
	}
	return allowed
}
