// Client runs its arguments as a command on the server, and shows the output as it comes.
package main

import (
	"context"
	"io"
	"log"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	pb "taskloop/v1"
)

func main() {
	address := os.Getenv("TASKLOOP_SERVER")
	if address == "" {
		address = "127.0.0.1:7717"
	}
	connection, err := grpc.Dial(address, grpc.WithInsecure())
	check(err)
	ctx := metadata.AppendToOutgoingContext(context.Background(),
		"authorization", "Bearer "+os.Getenv("TASKLOOP_TOKEN"))

	task := &pb.Task{Action: &pb.Task_Command{Command: &pb.Command{Argv: os.Args[1:]}}}
	events, err := pb.NewTaskServiceClient(connection).Submit(ctx, &pb.SubmitRequest{Task: task})
	check(err)

	var latest *pb.Execution
	for event, err := events.Recv(); err != io.EOF; event, err = events.Recv() {
		check(err)
		switch kind := event.Kind.(type) {
		case *pb.Event_Output:
			stream := os.Stdout
			if kind.Output.Stream == pb.Output_STREAM_STDERR {
				stream = os.Stderr
			}
			_, err = stream.Write(kind.Output.Data)
			check(err)
		case *pb.Event_Execution:
			latest = kind.Execution
		}
	}
	if latest.GetState() != pb.Execution_STATE_SUCCEEDED {
		log.Fatal(latest.GetMessage())
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
