package tally

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// The stored form of a sheet is its version, then each row that is not empty,
// by name:
//
//	bytes shared with the last name, length of the rest, the rest,
//	first index, number of cells, cells
//
// A cell is a varint whose low bits are a tag. Most sums are small counts or 0,
// and take one byte or less.
const codecVersion = 1

const (
	tagZeros   = iota // a run of that many zeros
	tagInteger        // a whole number, zigzag encoded
	tagFloat          // eight bytes follow
	tagBits    = 2
)

// These bound what damaged bytes can make the decoder allocate.
const (
	maxIndex      = 1 << 17
	maxSheetCells = 1 << 24
	maxRowName    = 1 << 12
)

var errDamaged = errors.New("tally: damaged sheet")

// MarshalBinary implements [encoding.BinaryMarshaler]. Equal sums give equal bytes.
func (s *Sheet) MarshalBinary() ([]byte, error) { return s.AppendBinary(nil) }

// AppendBinary implements [encoding.BinaryAppender]. It never fails.
func (s *Sheet) AppendBinary(dst []byte) ([]byte, error) {
	dst = append(dst, codecVersion)
	last := ""
	for _, name := range slices.Sorted(maps.Keys(s.rows)) {
		from, cells := s.rows[name].trimmed()
		if len(cells) == 0 {
			continue
		}
		shared := 0
		for shared < min(len(last), len(name)) && last[shared] == name[shared] {
			shared++
		}
		dst = binary.AppendUvarint(dst, uint64(shared))
		dst = binary.AppendUvarint(dst, uint64(len(name)-shared))
		dst = append(dst, name[shared:]...)
		dst = binary.AppendUvarint(dst, zigzag(int64(from)))
		dst = binary.AppendUvarint(dst, uint64(len(cells)))
		dst = appendCells(dst, cells)
		last = name
	}
	return dst, nil
}

func appendCells(dst []byte, cells []float64) []byte {
	zeros := uint64(0)
	for _, v := range cells {
		if v == 0 {
			zeros++
			continue
		}
		if zeros > 0 {
			dst, zeros = binary.AppendUvarint(dst, cellToken(tagZeros, zeros)), 0
		}
		if math.Abs(v) <= 1<<53 && v == float64(int64(v)) {
			dst = binary.AppendUvarint(dst, cellToken(tagInteger, zigzag(int64(v))))
		} else {
			dst = binary.LittleEndian.AppendUint64(append(dst, tagFloat), math.Float64bits(v))
		}
	}
	return dst
}

func cellToken(tag, value uint64) uint64 { return value<<tagBits | tag }

func zigzag(n int64) uint64   { return uint64(n<<1 ^ n>>63) }
func unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }

// UnmarshalBinary implements [encoding.BinaryUnmarshaler]. No bytes at all, as
// for a missing document, give an empty sheet. On an error s is unchanged.
func (s *Sheet) UnmarshalBinary(data []byte) error {
	if len(data) == 0 {
		s.rows = nil
		return nil
	}
	if data[0] != codecVersion {
		return fmt.Errorf("tally: sheet has format %d, and this version reads %d", data[0], codecVersion)
	}
	d := decoder{data: data[1:], cellsLeft: maxSheetCells}
	rows := map[string]*Row{}
	for name := ""; len(d.data) > 0 && !d.damaged; {
		name = name[:d.upTo(len(name))]
		name += string(d.bytes(d.upTo(maxRowName - len(name))))
		rows[name] = d.row()
	}
	if d.damaged {
		return errDamaged
	}
	s.rows = rows
	return nil
}

// decoder reads zeros once it has met damage.
type decoder struct {
	data      []byte
	cellsLeft int
	damaged   bool
}

func (d *decoder) fail() { d.data, d.damaged = nil, true }

func (d *decoder) uvarint() uint64 {
	u, size := binary.Uvarint(d.data)
	if size <= 0 {
		d.fail()
		return 0
	}
	d.data = d.data[size:]
	return u
}

func (d *decoder) upTo(limit int) int {
	u := d.uvarint()
	if u > uint64(limit) {
		d.fail()
		return 0
	}
	return int(u)
}

func (d *decoder) bytes(n int) []byte {
	if n > len(d.data) {
		d.fail()
		return make([]byte, n)
	}
	taken := d.data[:n]
	d.data = d.data[n:]
	return taken
}

func (d *decoder) row() *Row {
	from := int(unzigzag(uint64(d.upTo(2 * maxIndex))))
	cells := make([]float64, d.upTo(min(maxIndex-from, d.cellsLeft)))
	d.cellsLeft -= len(cells)
	for j := 0; j < len(cells) && !d.damaged; j++ {
		token := d.uvarint()
		switch tag, value := token&(1<<tagBits-1), token>>tagBits; {
		case tag == tagZeros && value > 0 && value <= uint64(len(cells)-j):
			j += int(value) - 1
		case tag == tagInteger:
			cells[j] = float64(unzigzag(value))
		case token == tagFloat:
			cells[j] = math.Float64frombits(binary.LittleEndian.Uint64(d.bytes(8)))
		default:
			d.fail()
		}
	}
	return &Row{from: from, cells: cells}
}
