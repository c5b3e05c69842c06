package telesym

import (
	"encoding/binary"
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

// unpacker notes an error in any of the columns that it unpacks.
type unpacker struct{ err error }

func unpack[T uint32 | uint64](u *unpacker, column *telesymv1.Column) []T {
	data, width := column.GetData(), int(column.GetWidth())
	if len(data) == 0 {
		return nil
	}
	if (width != 1 && width != 2 && width != 4 && width != binary.Size(T(0))) || len(data)%width != 0 {
		u.err = malformed("a column has the wrong width")
		return nil
	}
	numbers := make([]T, len(data)/width)
	for i := range numbers {
		switch width {
		case 1:
			numbers[i] = T(data[i])
		case 2:
			numbers[i] = T(binary.LittleEndian.Uint16(data[2*i:]))
		case 4:
			numbers[i] = T(binary.LittleEndian.Uint32(data[4*i:]))
		default:
			numbers[i] = T(binary.LittleEndian.Uint64(data[8*i:]))
		}
	}
	return numbers
}

func (u *unpacker) numbers(column *telesymv1.Column) []uint32 { return unpack[uint32](u, column) }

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
	var u unpacker
	text := string(columns.GetData())
	for _, size := range u.numbers(columns.GetSizes()) {
		if uint64(size) > uint64(len(text)) {
			return malformed("a string ends out of place")
		}
		t.strings = append(t.strings, validUTF8(text[:size]))
		text = text[size:]
	}
	if u.err == nil && text != "" {
		return malformed("a string ends out of place")
	}
	return u.err
}

func (t *tables) appendFunctions(f *telesymv1.FunctionColumns) error {
	var u unpacker
	names, linkageNames := u.numbers(f.GetNames()), u.numbers(f.GetLinkageNames())
	starts, sizes := unpack[uint64](&u, f.GetStarts()), u.numbers(f.GetSizes())
	lines, marks := u.numbers(f.GetDeclarationLines()), u.numbers(f.GetMarks())
	if u.err != nil {
		return u.err
	}
	if !allEqual(len(names), len(linkageNames), len(starts), len(sizes), len(lines), len(marks)) {
		return malformed("the function columns differ in length")
	}
	if !allBelow(names, len(t.strings)) || !allBelow(linkageNames, len(t.strings)) {
		return malformed("a function's name was never sent")
	}
	for i, name := range names {
		frame := Frame{
			Function:        t.strings[name],
			LinkageName:     t.strings[linkageNames[i]],
			DeclarationLine: lines[i],
			Nearest:         marks[i]&uint32(telesymv1.FunctionMark_FUNCTION_MARK_NEAREST) != 0,
			Folded:          marks[i]&uint32(telesymv1.FunctionMark_FUNCTION_MARK_FOLDED) != 0,
		}
		t.functions = append(t.functions, function{frame, starts[i], sizes[i]})
	}
	return nil
}

// module is a ModuleColumns, unpacked.
type module struct {
	result                                  *telesymv1.ModuleResult
	statuses, offsets, frameCounts, members []uint32
	functions, files, lines, columns        []uint32
}

// checked finds whatever would make appendAnswers go out of bounds or mix addresses up.
func (t *tables) checked(packed *telesymv1.ModuleColumns, addressCount int) (*module, error) {
	var u unpacker
	m := &module{
		result:      packed.Result,
		statuses:    u.numbers(packed.Statuses),
		offsets:     u.numbers(packed.FunctionOffsets),
		frameCounts: u.numbers(packed.FrameCounts),
		members:     u.numbers(packed.Members),
		functions:   u.numbers(packed.FrameFunctions),
		files:       u.numbers(packed.FrameFiles),
		lines:       u.numbers(packed.FrameLines),
		columns:     u.numbers(packed.FrameColumns),
	}
	if u.err != nil {
		return nil, u.err
	}
	return m, t.check(m, addressCount)
}

func (t *tables) check(m *module, addressCount int) error {
	if !allEqual(addressCount, len(m.statuses), len(m.offsets), len(m.frameCounts)) {
		return malformed("it does not have one answer for each address")
	}
	memberCount := len(m.result.Members)
	numbered := memberCount > 0 || len(m.members) > 0
	if numbered && len(m.members) != addressCount {
		return malformed("it does not have one member for each address")
	}
	if !allBelow(m.members, memberCount+1) {
		return malformed("a member was never sent")
	}
	var frameCount uint64
	for i, count := range m.frameCounts {
		outcome := telesymv1.AddressStatus(m.statuses[i])
		if (count > 0) != (outcome == telesymv1.AddressStatus_ADDRESS_STATUS_OK) {
			return malformed("an address's frames do not fit its status")
		}
		if outcome == telesymv1.AddressStatus_ADDRESS_STATUS_MEMBER_FAILED &&
			(!numbered || m.members[i] == 0) {
			return malformed("a failed member is not named")
		}
		frameCount += uint64(count)
	}
	if frameCount != uint64(len(m.functions)) ||
		!allEqual(len(m.functions), len(m.files), len(m.lines), len(m.columns)) {
		return malformed("the frame columns differ in length")
	}
	if !allBelow(m.functions, len(t.functions)) || !allBelow(m.files, len(t.strings)) {
		return malformed("a frame's function or file was never sent")
	}
	return nil
}

// appendAnswers decodes a checked module.
func (t *tables) appendAnswers(answers []Answer, m *module) []Answer {
	frames := make([]Frame, len(m.functions))
	for i, number := range m.functions {
		frame := &frames[i]
		*frame = t.functions[number].frame
		frame.File = t.strings[m.files[i]]
		frame.Line, frame.Column = m.lines[i], m.columns[i]
	}
	var start uint32
	for i, count := range m.frameCounts {
		answer := Answer{Status: telesymv1.AddressStatus(m.statuses[i])}
		end := start + count
		if count > 0 {
			outermost := &t.functions[m.functions[end-1]]
			// The capacity keeps a caller's append out of the next address's frames.
			answer.Frames = frames[start:end:end]
			answer.FunctionStart, answer.FunctionSize = outermost.start, outermost.size
			answer.FunctionOffset = m.offsets[i]
		}
		if len(m.members) > 0 && m.members[i] > 0 {
			answer.Member = m.result.Members[m.members[i]-1]
		}
		answers = append(answers, answer)
		start = end
	}
	return answers
}
