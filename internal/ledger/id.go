package ledger

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/turnout-gateway/turnout/internal/split"
	"github.com/turnout-gateway/turnout/internal/store"
)

// An id is its writer's number and one AES block under that writer's key, which
// holds the second of arrival (4 bytes), the sequence number (6) and zeros (6).
// The zeros prove the id, and the encryption hides how much traffic there is.
// Each process makes its own key, so that it needs no store to issue ids.
const (
	// IDLength is the length of a prediction's id.
	IDLength = 38
	// idPrefix keeps spreadsheets from reading an id as a number.
	idPrefix   = "p_"
	writerSize = 6
	idSize     = writerSize + aes.BlockSize
)

var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// signer makes and opens the ids of one writer.
type signer struct {
	writer uint64
	key    []byte
	cipher cipher.Block
}

func newSigner(writer uint64, key []byte) (*signer, error) {
	block, err := aes.NewCipher(key)
	return &signer{writer: writer, key: key, cipher: block}, err
}

func (s *signer) write() store.Write {
	return store.Write{Table: writersTable, Key: numberKey(s.writer), Value: s.key}
}

// AppendID appends the public id of a begun prediction. It does not allocate
// when dst has 64 bytes to spare.
func (l *Ledger) AppendID(dst []byte, p *split.Prediction) []byte { return l.keys.own.appendID(dst, p) }

func (s *signer) appendID(dst []byte, p *split.Prediction) []byte {
	start := len(dst)
	// The cipher's argument escapes, so the spare room of dst serves as scratch.
	dst = slices.Grow(dst, IDLength+idSize)[:start+IDLength+idSize]
	raw := dst[start+IDLength:]
	block := raw[writerSize:]
	binary.LittleEndian.PutUint64(raw, s.writer)
	clear(block)
	binary.LittleEndian.PutUint32(block, uint32(p.Time.Unix()))
	binary.LittleEndian.PutUint64(block[4:], p.Serial.Seq)
	s.cipher.Encrypt(block, block)
	copy(dst[start:], idPrefix)
	idEncoding.Encode(dst[start+len(idPrefix):], raw)
	return dst[:start+IDLength]
}

// sealedID is an id that has the right form. The zero one stands for any other text.
type sealedID struct {
	writer uint64
	block  [aes.BlockSize]byte
}

func parseID(id string) sealedID {
	text, ok := strings.CutPrefix(strings.ToLower(strings.TrimSpace(id)), idPrefix)
	if !ok || len(text) != IDLength-len(idPrefix) {
		return sealedID{}
	}
	// The last letter has unused bits, and an id has only one spelling.
	raw, err := idEncoding.DecodeString(text)
	if err != nil || len(raw) != idSize || idEncoding.EncodeToString(raw) != text {
		return sealedID{}
	}
	return sealedID{writer: writerOf(raw), block: [aes.BlockSize]byte(raw[writerSize:])}
}

func writerOf(raw []byte) uint64 { return binary.LittleEndian.Uint64(raw) & (1<<(8*writerSize) - 1) }

// ticket is what a true id says.
type ticket struct {
	serial split.Serial
	second time.Time
}

// keyring holds the signers of the writers that this replica has met.
type keyring struct {
	store store.Store
	own   *signer

	mu      sync.RWMutex
	signers map[uint64]*signer
}

func newKeyring(s store.Store) (*keyring, error) {
	random := make([]byte, idSize)
	_, _ = rand.Read(random) // never fails
	own, err := newSigner(max(1, writerOf(random)), random[writerSize:])
	return &keyring{store: s, own: own, signers: map[uint64]*signer{own.writer: own}}, err
}

func (k *keyring) signer(writer uint64) *signer {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.signers[writer]
}

// open proves an id whose writer has been fetched.
func (k *keyring) open(id sealedID) (ticket, error) {
	s := k.signer(id.writer)
	if s == nil {
		return ticket{}, ErrUnknown
	}
	block := id.block[:]
	s.cipher.Decrypt(block, block)
	if binary.LittleEndian.Uint64(block[8:])>>16 != 0 {
		return ticket{}, ErrUnknown
	}
	return ticket{
		serial: split.Serial{Writer: id.writer, Seq: binary.LittleEndian.Uint64(block[4:])},
		second: time.Unix(int64(binary.LittleEndian.Uint32(block)), 0),
	}, nil
}

// fetch loads the keys of writers, and reports whether all of them are known.
func (k *keyring) fetch(ctx context.Context, writers ...uint64) (bool, error) {
	missing := map[string]uint64{}
	for _, writer := range writers {
		if writer != 0 && k.signer(writer) == nil {
			missing[numberKey(writer)] = writer
		}
	}
	if len(missing) == 0 {
		return true, nil
	}
	names := slices.Collect(maps.Keys(missing))
	items, err := k.store.Get(ctx, writersTable, names...)
	if err != nil {
		return false, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, item := range items {
		if s, err := newSigner(missing[names[i]], item.Value); err == nil {
			k.signers[s.writer] = s
			delete(missing, names[i])
		}
	}
	return len(missing) == 0, nil
}

// writes stores every known key, for a store that may lack them.
func (k *keyring) writes() []store.Write {
	k.mu.RLock()
	defer k.mu.RUnlock()
	var writes []store.Write
	for _, s := range k.signers {
		writes = append(writes, s.write())
	}
	return writes
}

// meet fetches the keys of the ids' writers. A replica may not have stored its
// key yet, so a missing one is final only when the store has taken a write and
// there has been time for another.
func (l *Ledger) meet(ctx context.Context, ids ...sealedID) error {
	writers := make([]uint64, len(ids))
	for i, id := range ids {
		writers[i] = id.writer
	}
	known, err := l.keys.fetch(ctx, writers...)
	if known || err != nil || l.unshared.Load() {
		return err
	}
	if err := l.commit(ctx, store.Batch{Writes: []store.Write{l.keys.own.write()}}); err != nil {
		return err
	}
	if err := pause(ctx, (slowTicks+2)*l.options.Interval); err != nil {
		return err
	}
	_, err = l.keys.fetch(ctx, writers...)
	return err
}

// admit proves an id, and that its prediction is not from before since.
func (l *Ledger) admit(id sealedID, since time.Time) (ticket, error) {
	t, err := l.keys.open(id)
	if err == nil && !t.second.Add(time.Second).After(since) {
		err = ErrExpired
	}
	return t, err
}
