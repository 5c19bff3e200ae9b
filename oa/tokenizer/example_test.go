package tokenizer_test

import (
	"fmt"
	"log"

	"github.com/scoria-ml/scoria/oa/tokenizer"
)

func Example() {
	tok, err := tokenizer.Load("testdata/wordpiece.json")
	if err != nil {
		log.Fatal(err)
	}
	ids := tok.Encode("Café, señor!")
	fmt.Println(tok.Decode(ids, false))
	fmt.Println(tok.Decode(ids, true))
	// Output:
	// [CLS] cafe, senor! [SEP]
	// cafe, senor!
}

func ExampleStream() {
	tok, err := tokenizer.Load("testdata/bpe.json")
	if err != nil {
		log.Fatal(err)
	}
	stream := tok.NewStream(true)
	for _, id := range tok.Encode("自然 😀") {
		fmt.Print(stream.Next(id)) // never half a character
	}
	fmt.Println(stream.Flush())
	// Output: 自然 😀
}
