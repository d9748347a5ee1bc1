// A plain command: arguments and stdin in; stdout, stderr and the exit status out.
// The comment on the world in wit/world.wit is what the model reads.
package main

import (
	"errors"
	"fmt"
	"os"
)

func main() {
	text, err := run(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Print(text)
}

func run(args []string) (string, error) {
	switch {
	case len(args) == 2 && args[0] == "greet":
		return greet(args[1])
	case len(args) == 2 && args[0] == "download":
		return download(args[1])
	}
	return "", errors.New("the arguments are `greet NAME` or `download URL`")
}

func greet(name string) (string, error) {
	if name == "" {
		return "", errors.New("the name is empty")
	}
	return "Hello, " + name + "!", nil
}

func download(url string) (string, error) {
	response, err := Request("GET", url, nil, nil)
	if err != nil {
		return "", err
	}
	if response.Status != 200 {
		return "", fmt.Errorf("HTTP %d", response.Status)
	}
	return string(response.Body), nil
}
