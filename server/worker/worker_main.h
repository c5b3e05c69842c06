// The body of a worker process: the only part of the daemon that parses uploads.
#pragma once

namespace telesym {

// Does the job that job.proto describes, and ends the process. It returns an exit status only
// if there is no job.
int WorkerMain();

// Is a fork server, each copy of which runs WorkerMain.
int ForkedWorkerMain();

// Changes whenever the same files would give another index.
int ConverterVersion();

}  // namespace telesym
