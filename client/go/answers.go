package telesym

import "telesym.invalid/client/telesymv1"

// ModuleAnswers holds the answers for one module.
type ModuleAnswers struct {
	// Result says how the lookup went. Its members are those of all the addresses.
	Result *telesymv1.ModuleResult
	// Answers has one entry for each address, in order, or none unless OK.
	Answers []Answer
}

// OK says whether the addresses were looked up. If not, Result.Message says why.
func (m ModuleAnswers) OK() bool {
	return m.Result.GetStatus() == telesymv1.ModuleStatus_MODULE_STATUS_OK
}

// An Answer is for one address. Its fields mean the same as telesymv1.SymbolizedAddress's.
type Answer struct {
	Status telesymv1.AddressStatus
	// Frames go innermost first. There are none unless the status is OK.
	Frames         []Frame
	FunctionStart  uint64
	FunctionSize   uint32
	FunctionOffset uint32
	// Member is the library of an APK that holds the address, else nil.
	Member *telesymv1.MemberResult
}

// A Frame is a function and a position in its source. Its fields mean the same as
// telesymv1.Frame's, and here too bytes that are not UTF-8 become U+FFFD.
type Frame struct {
	Function        string
	LinkageName     string
	File            string
	Line            uint32
	Column          uint32
	DeclarationLine uint32
	Nearest         bool
	Folded          bool
}
