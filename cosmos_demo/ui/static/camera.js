// The browser's camera, shown in a <video>. However often it is opened, it holds one stream at most.
function cameraIn(video) {
  let latestRequest = 0;
  const release = (stream) => {
    for (const track of stream?.getTracks() ?? []) track.stop();
  };

  function close() {
    latestRequest++;
    release(video.srcObject);
    video.srcObject = null;
  }

  // Gives false if it was closed or opened again while the browser was still asking for permission.
  async function open() {
    if (video.srcObject?.active) return true;
    const request = ++latestRequest;
    const stream = await navigator.mediaDevices
      .getUserMedia({ video: { width: { ideal: 1280 }, facingMode: "environment" } })
      .catch((error) => {
        if (request === latestRequest) throw error;
      });
    if (request === latestRequest) video.srcObject = stream;
    else release(stream);
    return request === latestRequest;
  }

  return { open, close };
}

function cameraProblem(error) {
  if (!navigator.mediaDevices) {
    return { problem: "Browsers allow the camera only on localhost or HTTPS.", remedy: "Open the app there." };
  }
  if (error.name === "NotAllowedError") {
    return { problem: "The camera is blocked.", remedy: "Allow it in the address bar." };
  }
  return { problem: "No camera could be opened.", remedy: "Connect one, or close the program that is using it." };
}
