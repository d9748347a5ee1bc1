// HTTP through the host. net/http needs sockets, which a tool does not have.

package main

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"unsafe"
)

type Response struct {
	Status int
	Body   []byte
}

// Request sends one request. Redirects are not followed. Call it from one goroutine at a time.
func Request(method, address string, headers map[string]string, body []byte) (Response, error) {
	request, err := prepare(method, address, headers)
	if err != nil {
		return Response{}, fmt.Errorf("%s %s failed: %w", method, address, err)
	}
	response, err := send(request, body)
	if err != nil {
		return Response{}, fmt.Errorf("%s %s failed: %w", method, address, err)
	}
	return response, nil
}

func prepare(method, address string, headers map[string]string) (uint32, error) {
	const some, otherMethod = 1, 9
	parts, err := url.Parse(address)
	if err != nil {
		return 0, err
	}
	scheme := slices.Index([]string{"http", "https"}, parts.Scheme)
	if scheme < 0 {
		return 0, errors.New("not an http or https URL")
	}
	fields := newFields()
	for name, value := range headers {
		if appendField(fields, name, value, out); failed(0) {
			return 0, fmt.Errorf("the header %s cannot be set", name)
		}
	}
	request := newRequest(fields)
	if setMethod(request, otherMethod, method)|setScheme(request, some, uint32(scheme), "")|
		setAuthority(request, some, parts.Host)|setPath(request, some, parts.RequestURI()) != 0 {
		return 0, errors.New("the method or URL is malformed")
	}
	return request, nil
}

func send(request uint32, content []byte) (Response, error) {
	body := take(requestBody, request)
	if handle(request, 0, 0, out); failed(0) {
		return Response{}, errorCode(8)
	}
	pending := word(8)
	stream := take(bodyWrite, body)
	for chunk := range slices.Chunk(content, 4096) {
		if write(stream, string(chunk), out); failed(0) {
			return Response{}, errors.New("the body could not be sent")
		}
	}
	dropOutput(stream)
	if finishBody(body, 0, 0, out); failed(0) {
		return Response{}, errorCode(8)
	}

	block(subscribe(pending))
	if getResponse(pending, out); failed(16) {
		return Response{}, errorCode(24)
	}
	response := word(24)
	received, err := readAll(take(bodyStream, take(consume, response)))
	return Response{int(status(response)), received}, err
}

func readAll(stream uint32) ([]byte, error) {
	const closed = 1
	var content []byte
	for mark := arena.used; ; arena.used = mark {
		if read(stream, 65536, out); failed(0) {
			if results[4] == closed {
				return content, nil
			}
			return nil, errors.New("the reply broke off")
		}
		// The host put the bytes in the arena, from the mark on.
		content = append(content, unsafe.Slice((*byte)(unsafe.Pointer(&arena.words[mark])), word(8))...)
	}
}

// The host writes each result here, laid out by the component model's canonical ABI.
var (
	out     = unsafe.Pointer(new([8]uint64))
	results = (*[64]byte)(out)
)

func failed(offset int) bool { return results[offset] != 0 }
func word(offset int) uint32 { return *(*uint32)(unsafe.Add(out, offset)) }

func errorCode(offset int) error {
	return fmt.Errorf("case %d of wasi:http's error-code", results[offset])
}

// take calls a method that gives a resource, and fails only if it is called twice.
func take(method func(uint32, unsafe.Pointer), owner uint32) uint32 {
	method(owner, out)
	return word(4)
}

//go:wasmimport wasi:http/types@0.2.12 [constructor]fields
func newFields() uint32

//go:wasmimport wasi:http/types@0.2.12 [method]fields.append
func appendField(fields uint32, name, value string, out unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.12 [constructor]outgoing-request
func newRequest(fields uint32) uint32

//go:wasmimport wasi:http/types@0.2.12 [method]outgoing-request.set-method
func setMethod(request, kind uint32, other string) uint32

//go:wasmimport wasi:http/types@0.2.12 [method]outgoing-request.set-scheme
func setScheme(request, isSome, kind uint32, other string) uint32

//go:wasmimport wasi:http/types@0.2.12 [method]outgoing-request.set-authority
func setAuthority(request, isSome uint32, authority string) uint32

//go:wasmimport wasi:http/types@0.2.12 [method]outgoing-request.set-path-with-query
func setPath(request, isSome uint32, path string) uint32

//go:wasmimport wasi:http/types@0.2.12 [method]outgoing-request.body
func requestBody(request uint32, out unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.12 [method]outgoing-body.write
func bodyWrite(body uint32, out unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.12 [static]outgoing-body.finish
func finishBody(body, hasTrailers, trailers uint32, out unsafe.Pointer)

//go:wasmimport wasi:http/outgoing-handler@0.2.12 handle
func handle(request, hasOptions, options uint32, out unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.12 [method]future-incoming-response.subscribe
func subscribe(pending uint32) uint32

//go:wasmimport wasi:http/types@0.2.12 [method]future-incoming-response.get
func getResponse(pending uint32, out unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.12 [method]incoming-response.status
func status(response uint32) uint32

//go:wasmimport wasi:http/types@0.2.12 [method]incoming-response.consume
func consume(response uint32, out unsafe.Pointer)

//go:wasmimport wasi:http/types@0.2.12 [method]incoming-body.stream
func bodyStream(body uint32, out unsafe.Pointer)

//go:wasmimport wasi:io/poll@0.2.12 [method]pollable.block
func block(pollable uint32)

//go:wasmimport wasi:io/streams@0.2.12 [method]output-stream.blocking-write-and-flush
func write(stream uint32, bytes string, out unsafe.Pointer)

//go:wasmimport wasi:io/streams@0.2.12 [resource-drop]output-stream
func dropOutput(stream uint32)

//go:wasmimport wasi:io/streams@0.2.12 [method]input-stream.blocking-read
func read(stream uint32, length uint64, out unsafe.Pointer)
