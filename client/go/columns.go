package telesym

import (
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"telesym.invalid/client/telesymv1"
)

// tables holds what a reply, or a stream of them, has sent so far.
type tables struct {
	strings   []string
	functions []function
}

type function struct {
	frame Frame // Without a position.
	start uint64
	size  uint32
}

// A reply's modules are not yet checked, and must be decoded before its tables read another.
type reply struct {
	modules []*telesymv1.ModuleColumns
	tables  *tables
}

func malformed(cause string) error {
	return status.Error(codes.DataLoss, "the daemon's reply is malformed: "+cause)
}

func validUTF8(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func allEqual(first int, others ...int) bool {
	for _, other := range others {
		if other != first {
			return false
		}
	}
	return true
}

func allBelow(numbers []uint32, limit int) bool {
	for _, number := range numbers {
		if uint64(number) >= uint64(limit) {
			return false
		}
	}
	return true
}

// read appends the strings and functions of a reply. After an error the tables are of no use.
func (t *tables) read(columns *telesymv1.Columns) (reply, error) {
	if columns.GetResetTables() {
		*t = tables{}
	}
	if err := t.appendStrings(columns.GetStrings()); err != nil {
		return reply{}, err
	}
	return reply{columns.GetModules(), t}, t.appendFunctions(columns.GetFunctions())
}

func (t *tables) appendStrings(columns *telesymv1.StringColumns) error {
	text := string(columns.GetData())
	var start uint32
	for _, end := range columns.GetEnds() {
		if end < start || uint64(end) > uint64(len(text)) {
			return malformed("a string ends out of place")
		}
		t.strings = append(t.strings, validUTF8(text[start:end]))
		start = end
	}
	return nil
}

func (t *tables) appendFunctions(f *telesymv1.FunctionColumns) error {
	if f == nil {
		return nil
	}
	if !allEqual(len(f.Names), len(f.LinkageNames), len(f.Starts), len(f.Sizes),
		len(f.DeclarationLines), len(f.Marks)) {
		return malformed("the function columns differ in length")
	}
	if !allBelow(f.Names, len(t.strings)) || !allBelow(f.LinkageNames, len(t.strings)) {
		return malformed("a function's name was never sent")
	}
	for i, marks := range f.Marks {
		frame := Frame{
			Function:        t.strings[f.Names[i]],
			LinkageName:     t.strings[f.LinkageNames[i]],
			DeclarationLine: f.DeclarationLines[i],
			Nearest:         marks&uint32(telesymv1.FunctionMark_FUNCTION_MARK_NEAREST) != 0,
			Folded:          marks&uint32(telesymv1.FunctionMark_FUNCTION_MARK_FOLDED) != 0,
		}
		t.functions = append(t.functions, function{frame, f.Starts[i], f.Sizes[i]})
	}
	return nil
}

// check finds whatever would make appendAnswers go out of bounds or mix addresses up.
func (t *tables) check(m *telesymv1.ModuleColumns, addressCount int) error {
	if !allEqual(addressCount, len(m.Statuses), len(m.FunctionOffsets), len(m.FrameEnds)) {
		return malformed("it does not have one answer for each address")
	}
	memberCount := len(m.Result.Members)
	numbered := memberCount > 0 || len(m.Members) > 0
	if numbered && len(m.Members) != addressCount {
		return malformed("it does not have one member for each address")
	}
	if !allBelow(m.Members, memberCount+1) {
		return malformed("a member was never sent")
	}
	var start uint32
	for i, end := range m.FrameEnds {
		outcome := telesymv1.AddressStatus(m.Statuses[i])
		if end < start || (end > start) != (outcome == telesymv1.AddressStatus_ADDRESS_STATUS_OK) {
			return malformed("an address's frames do not fit its status")
		}
		if outcome == telesymv1.AddressStatus_ADDRESS_STATUS_MEMBER_FAILED &&
			(!numbered || m.Members[i] == 0) {
			return malformed("a failed member is not named")
		}
		start = end
	}
	if !allEqual(int(start), len(m.FrameFunctions), len(m.FrameFiles), len(m.FrameLines),
		len(m.FrameColumns)) {
		return malformed("the frame columns differ in length")
	}
	if !allBelow(m.FrameFunctions, len(t.functions)) || !allBelow(m.FrameFiles, len(t.strings)) {
		return malformed("a frame's function or file was never sent")
	}
	return nil
}

// appendAnswers decodes columns that have passed check.
func (t *tables) appendAnswers(answers []Answer, m *telesymv1.ModuleColumns) []Answer {
	frames := make([]Frame, len(m.FrameFunctions))
	for i, number := range m.FrameFunctions {
		frame := &frames[i]
		*frame = t.functions[number].frame
		frame.File = t.strings[m.FrameFiles[i]]
		frame.Line, frame.Column = m.FrameLines[i], m.FrameColumns[i]
	}
	var start uint32
	for i, end := range m.FrameEnds {
		answer := Answer{Status: telesymv1.AddressStatus(m.Statuses[i])}
		if end > start {
			outermost := &t.functions[m.FrameFunctions[end-1]]
			// The capacity keeps a caller's append out of the next address's frames.
			answer.Frames = frames[start:end:end]
			answer.FunctionStart, answer.FunctionSize = outermost.start, outermost.size
			answer.FunctionOffset = m.FunctionOffsets[i]
		}
		if len(m.Members) > 0 && m.Members[i] > 0 {
			answer.Member = m.Result.Members[m.Members[i]-1]
		}
		answers = append(answers, answer)
		start = end
	}
	return answers
}
