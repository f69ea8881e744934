// Prints batches and resumes after an outage. It needs only the .proto files. Each line has a step
// and the rows of one of its micro-batches.
//
//	buf generate ../../../proto
//	go run . HOST:PORT DATASET BATCH_SIZE COUNT [MICRO_BATCHES]
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	pb "example/gen/varibatch/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
)

const retryTimeout = time.Minute

// receive makes one call, and moves the request past each batch that it hands to use. It calls
// heard for every message. After a failure, it also says whether to try again.
func receive(client pb.VaribatchServiceClient, request *pb.StreamBatchesRequest, use func(*pb.Batch), heard func()) (bool, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	stream, err := client.StreamBatches(ctx, request)
	if err != nil {
		return request.PlanId != "" || status.Code(err) == codes.Unavailable, err
	}
	for *request.Count > 0 {
		response, err := stream.Recv()
		if err != nil {
			// The server's own refusals have a reason. A proxy may cut a stream with any status.
			wasCut := request.PlanId != "" && len(stream.Trailer().Get("varibatch-reason")) == 0
			return wasCut || err == io.EOF || status.Code(err) == codes.Unavailable, err
		}
		if response.Plan != nil && request.PlanId == "" {
			request.PlanId = response.Plan.PlanId
			for _, warning := range response.Plan.Warnings {
				log.Print("warning: ", warning)
			}
		}
		for _, batch := range response.Batches {
			use(batch)
			request.StartStep++
			*request.Count--
		}
		// Progress, before or after the plan, shows that the server is working.
		if response.Plan == nil {
			heard()
		}
	}
	return false, nil
}

// resume repeats the call until it has every batch, is refused, or the outage lasts too long.
func resume(client pb.VaribatchServiceClient, request *pb.StreamBatchesRequest, use func(*pb.Batch)) error {
	lastHeard := time.Now()
	for {
		again, err := receive(client, request, use, func() { lastHeard = time.Now() })
		if !again || time.Since(lastHeard) > retryTimeout {
			return err
		}
		log.Print("resuming at step ", request.StartStep)
		time.Sleep(500 * time.Millisecond)
	}
}

func number(text string) int64 {
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	if len(os.Args) != 5 && len(os.Args) != 6 {
		log.Fatal("usage: go run . HOST:PORT DATASET BATCH_SIZE COUNT [MICRO_BATCHES]")
	}
	reconnect := backoff.DefaultConfig
	reconnect.MaxDelay = time.Second
	// This library never sends a loopback call to a proxy.
	connection, err := grpc.NewClient(os.Args[1],
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second}))
	if err != nil {
		log.Fatal(err)
	}
	defer connection.Close()

	count := number(os.Args[4])
	request := &pb.StreamBatchesRequest{
		Dataset:        os.Args[2],
		ReportProgress: true,
		Spec:           &pb.SamplerSpec{BatchSize: number(os.Args[3])},
		Count:          &count,
	}
	if len(os.Args) == 6 {
		parts := number(os.Args[5])
		request.Spec.MicroBatches = &parts
	}
	err = resume(pb.NewVaribatchServiceClient(connection), request, func(batch *pb.Batch) {
		parts := batch.Parts
		if len(parts) == 0 {
			parts = []*pb.Batch{batch}
		}
		for _, part := range parts {
			fmt.Println(part.Step, strings.Trim(fmt.Sprint(part.Indices), "[]"))
		}
	})
	if err != nil {
		log.Fatal(err)
	}
}
