package main

func init() {
	register("parts", "single steps, without a server", func(b *bench) error {
		if b.wants("counting") {
			timeCounting(b)
		}
		return timeChoosing(b)
	})
}
