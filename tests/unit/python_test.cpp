// The reader of CPython, on made-up interpreters. Real ones are in tests/cluster and tests/large.
#include "tests/fuzz/python_image.hpp"
#include "tests/unit/unit.hpp"

namespace python_test {

using namespace gpu_profile;
using namespace gpu_profile::cpython;
using namespace std::string_view_literals;
using fuzz::PythonImage;

struct Sampled {
  explicit Sampled(int minor) : image(minor), reader(image, image.description()) {}

  PythonStack stack(size_t thread = 0) {
    reader.glance();
    return reader.stack_of({image.threads.at(thread), 0, static_cast<uint32_t>(thread + 1)}, false);
  }

  std::string text() {
    std::string all;
    for (const SeenFrame& frame : stack().frames) all += fmt::format("{}:{} ", frame.function, frame.line);
    return all;
  }

  PythonImage image;
  Reader reader;
};

void with_each_version(const std::function<void(Sampled&, PythonImage&)>& test) {
  for (int minor = oldest_minor; minor <= newest_minor; ++minor) {
    Sampled sampled(minor);
    test(sampled, sampled.image);
  }
}

std::vector<uint32_t> lines_at(LineFormat format, std::string_view table, const std::vector<int>& offsets) {
  std::vector<uint32_t> lines;
  for (const int offset : offsets) lines.push_back(line_at(format, table, 1, offset));
  return lines;
}

// Python 3.9, 3.10 and 3.12 made these of one function, which skips 200 lines and then goes back by one. The
// lines are those of dis.findlinestarts.
TEST(line_tables_of_the_three_formats) {
  const std::vector<uint32_t> lines{1, 2, 2, 203, 204, 205, 204, 206};
  const std::vector<int> offsets{-2, 0, 2, 4, 14, 16, 18, 26};
  EXPECT_EQ(
      lines_at(LineFormat::increments, "\x00\x01\x04\x7f\x00\x4a\x08\x01\x04\x01\x02\xff\x06\x02"sv, offsets),
      lines);
  EXPECT_EQ(
      lines_at(LineFormat::ranges, "\x04\x01\x00\x7f\x08\x4a\x04\x01\x02\x01\x06\xff\x04\x02"sv, offsets),
      lines);
  const auto locations =
      "\x80\x00\xd8\x05\x06\x80\x11\xf3\x52\x06\x00\x0b\x0c\x80\x51\xdc\x06\x07\x88\x01\xd8\x03\x04\xf3\x03"
      "\x01"
      "\x07\x06\x81\x21\xf0\x03\x00\x0b\x0c\xf0\x06\x00\x09\x0a\x80\x18"sv;
  EXPECT_EQ(lines_at(LineFormat::locations, locations, {0, 2, 4, 6, 26, 28, 30, 46}), lines);
  EXPECT_EQ(lines_at(LineFormat::locations, locations, {42, 48}), std::vector<uint32_t>{203, 0});
}

TEST(an_instruction_may_have_no_line) {
  EXPECT_EQ(lines_at(LineFormat::ranges, "\x02\x03\x02\x80\x02\x01"sv, {0, 2, 4}),
            std::vector<uint32_t>{4, 0, 5});
  EXPECT_EQ(lines_at(LineFormat::locations, "\xe8\x06\xf8\xe8\x02"sv, {0, 2, 4}),
            std::vector<uint32_t>{4, 0, 5});
}

TEST(strings_of_each_width_become_utf8) {
  EXPECT_EQ(to_utf8("gr\xf6\xdf", 1), "größ");
  EXPECT_EQ(to_utf8("\x2c\x6e\x00\xd8\xff\xdc"sv, 2), "測\xef\xbf\xbd\xff");
  EXPECT_EQ(to_utf8("\x00\xf6\x01\x00"sv, 4), "\xf0\x9f\x98\x80");
}

TEST(code_at_a_reused_address_is_read_again) {
  with_each_version([](Sampled& sampled, PythonImage& image) {
    const uint64_t code = image.add_code("first", 10);
    image.set_top(image.threads[0], image.add_frame(0, code));
    EXPECT_EQ(sampled.text(), "first:10 ");
    image.put_text(*image.get(code + image.layout.name), "other");
    EXPECT_EQ(sampled.text(), "other:10 ");
    // Freed, and linked to the next free block.
    image.put(code, uint64_t{0x7f12'3456'7890});
    EXPECT_EQ(sampled.text(), "");
  });
}

TEST(a_generator_that_has_yielded_is_no_stack) {
  with_each_version([](Sampled& sampled, PythonImage& image) {
    const uint64_t frame = image.add_frame(0, image.add_code("yields", 1));
    image.set_top(image.threads[0], frame);
    const bool has_owner = image.layout.owner != absent;
    image.put(frame + (has_owner ? image.layout.owner : image.layout.executing),
              static_cast<uint8_t>(has_owner ? 1 : image.layout.executing_value ^ 1));
    EXPECT_EQ(sampled.text(), "");
  });
}

TEST(of_a_stack_that_keeps_changing_only_the_outer_frames_are_believed) {
  with_each_version([](Sampled& sampled, PythonImage& image) {
    const std::array codes{image.add_code("main", 1), image.add_code("loop", 10), image.add_code("a", 20),
                           image.add_code("b", 30)};
    const uint64_t loop = image.add_frame(image.add_frame(0, codes[0]), codes[1]);
    const uint64_t leaf = image.add_frame(loop, codes[2]);
    image.set_top(image.threads[0], leaf);
    EXPECT_EQ(sampled.text(), "main:1 loop:10 a:20 ");
    image.before_read = [&, reads = size_t{0}]() mutable {
      image.set_code(leaf, codes.at(2 + ++reads % 2), 0);
    };
    EXPECT_EQ(sampled.text(), "main:1 loop:10 ");
    // The callee is the same each time, but nothing says from which line.
    image.before_read = [&, reads = 0U]() mutable { image.set_code(loop, codes[1], ++reads % 2); };
    EXPECT_EQ(sampled.stack().frames.size(), 2);
  });
}

TEST(a_deep_stack_keeps_its_inner_frames) {
  with_each_version([](Sampled& sampled, PythonImage& image) {
    const uint64_t code = image.add_code("again", 1);
    uint64_t frame = 0;
    for (size_t depth = 1; depth < most_frames; ++depth) frame = image.add_frame(frame, code);
    frame = image.add_frame(frame, code);
    image.set_top(image.threads[0], frame);
    EXPECT_EQ(sampled.stack().marks, recording::sample_mark::holds_gil);
    image.set_top(image.threads[0], image.add_frame(frame, image.add_code("inner", 1)));
    const PythonStack stack = sampled.stack();
    EXPECT_EQ(stack.frames.size(), most_frames);
    EXPECT_EQ(stack.frames.back().function, "inner");
    EXPECT((stack.marks & recording::sample_mark::cut) != 0);
  });
}

TEST(a_collection_is_not_charged_to_a_thread_that_runs_while_a_finaliser_waits) {
  with_each_version([](Sampled& sampled, PythonImage& image) {
    const auto collects = [&](size_t thread) {
      return (sampled.stack(thread).marks & recording::sample_mark::collects) != 0;
    };
    EXPECT(!collects(0));
    image.set_collecting(1);
    EXPECT(collects(0) && !collects(1));
    image.give_gil(image.threads[1]);
    EXPECT(collects(0) && !collects(1));
    image.set_collecting(0);
    EXPECT(!collects(0) && !collects(1));
  });
}

TEST(a_thread_that_took_the_place_of_another_is_not_taken_for_it) {
  with_each_version([](Sampled& sampled, PythonImage& image) {
    image.set_top(image.threads[0], image.add_frame(0, image.add_code("run", 1)));
    EXPECT_EQ(sampled.text(), "run:1 ");
    image.put(*image.get(image.threads[0] + image.layout.pthread) + PythonImage::id_in_pthread, 77);
    EXPECT_EQ(sampled.text(), "");
  });
}

TEST(another_process_has_the_runtime_where_it_maps_the_same_file) {
  const Runtime own{{}, 0x5800, 0x2100};
  const auto maps =
      "1000-2000 r--p 00000000 fe:00 71     /usr/bin/python3\n"
      "2000-3000 rw-p 00001000 fe:00 71     /usr/bin/python3\n3000-6000 rw-p 00000000 00:00 0 \n"sv;
  const auto moved = moved_runtime(
      own, maps, "4000-5000 r--p 00000000 fe:00 9   /a\n91000-92000 r--p 00000000 fe:00 71   /b\n");
  EXPECT(moved && moved->address == 0x95800 && moved->code_type == 0x92100);
  EXPECT(!moved_runtime(own, maps, "1000-2000 r--p 00000000 fe:00 72     /usr/bin/python3\n"));
}

}  // namespace python_test
