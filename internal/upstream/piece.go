package upstream

import "sync"

// A piece buffer is held only around one write, so that thousands of waiting
// calls share a few.
const (
	smallPiece = usualBuffer
	largePiece = 128 << 10
)

var smallPieces, largePieces sync.Pool

func pieceClass(size int) (*sync.Pool, int) {
	if size <= smallPiece {
		return &smallPieces, smallPiece
	}
	return &largePieces, largePiece
}

// getPiece returns a buffer that holds size bytes, or else the largest there is.
func getPiece(size int) *[]byte {
	pool, size := pieceClass(size)
	if piece, ok := pool.Get().(*[]byte); ok {
		return piece
	}
	return new(make([]byte, size))
}

func putPiece(piece *[]byte) {
	pool, _ := pieceClass(len(*piece))
	pool.Put(piece)
}
