! A Fortran program for the simulated GPU, whose host computes between steps. The tests find its lines by their
! comments.
module physics
  use iso_c_binding
  implicit none
  real(8), volatile :: heat = 0

  interface
    subroutine sim_run_kernels(device, count) bind(c)
      import :: c_int
      integer(c_int), value :: device, count
    end subroutine
  end interface

contains

  subroutine mix_layers(seconds)
    real, intent(in) :: seconds
    real :: began, now
    integer :: layer
    call cpu_time(began)
    now = began
    do while (now < began + seconds)
      do layer = 1, 100000; heat = heat / 2 + 1; end do ! line: mix
      call cpu_time(now)
    end do
  end subroutine

  subroutine advect()
    call sim_run_kernels(0, 3) ! line: advect
    heat = 0
  end subroutine
end module

program ocean
  use physics
  implicit none
  integer :: step
  do step = 1, 30
    call mix_layers(0.02) ! line: calls mix
    call advect() ! line: calls advect
  end do
end program
