// Several videos played as one: the `followers` do whatever the `leader` does.

// biome-ignore lint/correctness/noUnusedVariables: Drive and the Generate tab's results call it.
function keepInStep(leader, followers) {
  const DRIFT_SECONDS = 0.08;
  function follow(follower) {
    // A shorter one waits on its last frame.
    const time = Math.min(leader.currentTime, follower.duration || Infinity);
    const plays = !leader.paused && time !== follower.duration;
    const isOff = Math.abs(follower.currentTime - time) > (plays ? DRIFT_SECONDS : 0.001);
    if (isOff && !(plays && follower.seeking)) follower.currentTime = time;
    follower.playbackRate = leader.playbackRate;
    if (!plays) follower.pause();
    else if (follower.paused) follower.play().catch(() => {});
  }
  for (const follower of followers) {
    follower.addEventListener("loadeddata", () => follow(follower));
    for (const type of ["playing", "pause", "seeked", "ratechange", "timeupdate"]) {
      leader.addEventListener(type, () => follow(follower));
    }
  }
}
