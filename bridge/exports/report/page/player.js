// Which frame is shown. Pictures and overlays are painted together from stills, so they cannot fall out of step.

const PRESENTED_WITHIN_MS = 1000;
const LEAST_FRESH_MS = 25;

/** A surround video, from which stills are taken. */
class Clip {
  static keptPixels = 48e6;

  constructor(description, sceneFps) {
    Object.assign(this, description, { sceneFps, stills: new Map(), live: [make("canvas"), make("canvas")] });
    this.video = make("video", { muted: true, playsInline: true, preload: "auto", "aria-hidden": "true" });
    this.ready = this.event("loadeddata");
    this.video.onerror = () =>
      showFault(
        `${this.file} cannot be played. It must lie beside this page, and the browser must play H.264. ` +
          "To send a report as one file, use: simreal view DIR --export FILE.html",
      );
    this.video.src = addressOf(this.file);
    byId("clips").append(this.video);
  }

  get isBroken() {
    return Boolean(this.video.error);
  }

  /** Also ends with a failure, so that nothing waits for ever. */
  event(name) {
    return new Promise((resolve) => {
      const done = new AbortController(),
        end = () => resolve(done.abort());
      for (const type of [name, "error"]) this.video.addEventListener(type, end, { signal: done.signal });
    });
  }

  /** A still of the scene's frame. The latest are kept, so that scrubbing to and fro decodes nothing twice. */
  async stillOf(frame) {
    await this.ready;
    const { stills, video } = this,
      own = Math.min(Math.round((frame * this.fps) / this.sceneFps), this.frames - 1);
    let still = stills.get(own);
    if (!still && !this.isBroken) {
      const sought = this.event("seeked"),
        presented = this.presentation(own, sought);
      this.moveTo(own);
      await Promise.all([sought, presented]);
      const [[oldest, spare] = []] = stills,
        isFull = stills.size > Math.max(2, Clip.keptPixels / video.videoWidth / video.videoHeight);
      if (isFull) stills.delete(oldest);
      still = this.copyTo(isFull ? spare : make("canvas"));
    }
    stills.delete(own);
    if (still) stills.set(own, still);
    return still;
  }

  /** To the middle of the frame's time, which no rounding moves into a neighbour's. */
  moveTo(own) {
    this.video.currentTime = (own + 0.5) / this.fps;
  }

  /** A seek can end while the old frame is still the one that would be drawn. A hidden tab presents nothing. */
  presentation(own, sought) {
    const { video } = this;
    let request = 0;
    return new Promise((resolve) => {
      const watch = () =>
        (request = video.requestVideoFrameCallback((_, told) => (this.frameOf(told) === own ? resolve() : watch())));
      watch();
      sought.then(() => setTimeout(resolve, PRESENTED_WITHIN_MS));
    }).then(() => video.cancelVideoFrameCallback(request));
  }

  frameOf({ mediaTime }) {
    return Math.round(mediaTime * this.fps);
  }

  copyTo(canvas) {
    if (this.isBroken) return null;
    const { videoWidth: width, videoHeight: height } = this.video;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    canvas.getContext("2d").drawImage(this.video, 0, 0);
    return canvas;
  }
}

class Player {
  /** `paint` is called whenever `frame` and the stills of `layers` have changed, and `onState` when `isPlaying` has. */
  constructor(drive, paint, onState) {
    Object.assign(this, {
      drive,
      paint,
      onState,
      clips: [],
      layers: [],
      frame: 0,
      wanted: 0,
      speed: 1,
      isPlaying: false,
    });
    Object.assign(this, { settling: null, isStale: false, playing: null });
  }

  use(clips) {
    const wasPlaying = this.isPlaying;
    this.pause();
    this.clips = clips;
    this.settle();
    if (wasPlaying) this.play();
  }

  seek(frame) {
    this.pause();
    this.wanted = clamp(Math.round(frame), 0, this.drive.frames - 1);
    return this.settle();
  }

  /** One seek at a time, always to the latest frame that was asked for. */
  settle() {
    this.isStale = true;
    return (this.settling ??= (async () => {
      do {
        const { wanted, clips } = this;
        this.isStale = false;
        const stills = await Promise.all(clips.map((clip) => clip.stillOf(wanted)));
        if (clips === this.clips) this.show(wanted, stills);
      } while (this.isStale);
      this.settling = null;
    })());
  }

  show(frame, stills) {
    this.frame = frame;
    this.layers = this.clips.map((clip, rank) => ({ clip, still: stills[rank] }));
    this.paint();
  }

  async play() {
    if (this.isPlaying) return;
    if (this.wanted === this.drive.frames - 1) this.wanted = 0;
    const { signal } = (this.playing = new AbortController());
    this.isPlaying = true;
    this.onState();
    await this.settle();
    if (signal.aborted) return;
    const [clip, second] = this.clips;
    // Two videos that play by themselves drift apart.
    if (clip && !second && !clip.isBroken && Math.abs(clip.fps - this.drive.fps) < 1e-3) this.follow(clip, signal);
    else this.step(signal);
  }

  pause() {
    if (!this.isPlaying) return;
    this.playing.abort();
    this.isPlaying = false;
    this.onState();
  }

  /** The video plays, and says which frame it has come to. */
  follow(clip, signal) {
    const { video } = clip,
      last = this.drive.frames - 1;
    const freshMs = Math.max(LEAST_FRESH_MS, 600 / clip.fps / this.speed);
    const onFrame = (_, told) => {
      if (signal.aborted) return;
      video.requestVideoFrameCallback(onFrame);
      const still = clip.copyTo(clip.live.find((canvas) => canvas !== this.layers[0]?.still));
      // On a busy machine the video may have gone on before it was copied. Such a frame is left out.
      if (video.seeking || performance.now() - told.presentationTime > freshMs) return;
      this.wanted = Math.min(clip.frameOf(told), last);
      this.show(this.wanted, [still]);
      if (this.wanted === last) this.pause();
    };
    signal.onabort = () => video.pause();
    video.addEventListener("ended", () => this.seek(last), { signal });
    video.addEventListener("error", () => this.seek(this.frame), { signal });
    video.requestVideoFrameCallback(onFrame);
    video.playbackRate = this.speed;
    clip.moveTo(this.frame);
    video.play().catch(() => signal.aborted || this.step(signal));
  }

  /** The clock leads, and each frame is sought. */
  async step(signal) {
    const first = this.frame,
      began = performance.now(),
      last = this.drive.frames - 1;
    while (this.frame < last) {
      await new Promise(requestAnimationFrame);
      if (signal.aborted) return;
      this.wanted = Math.min(
        first + Math.floor(((performance.now() - began) / 1000) * this.speed * this.drive.fps),
        last,
      );
      if (this.wanted !== this.frame) await this.settle();
    }
    if (!signal.aborted) this.pause();
  }

  setSpeed(speed) {
    this.speed = speed;
    this.use(this.clips);
  }
}
