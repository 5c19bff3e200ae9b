// Tells the archive's own unwinder where its frames are described. No exception ever passes another's frame.
extern const char scoria_frames[] __attribute__((visibility("hidden")));
void __register_frame_info(const void* frames, void* record);

__attribute__((constructor(101))) static void registerFrames(void) {
  static void* record[16];  // room for libgcc's struct object
  __register_frame_info(scoria_frames, record);
}
